package packets

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/packets/internal/credential"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/lockfile"
	"github.com/sequester/sequester/packets/internal/media"
	"github.com/sequester/sequester/packets/internal/secrets"
	"github.com/sequester/sequester/packets/internal/text"
	"github.com/sequester/sequester/packets/internal/unified"
)

// A kind is what the filter takes a file for. Its value is the phrase that the manifest gives as a reason.
type kind string

const (
	kindText        kind = "text"
	kindLockfile    kind = "lockfile"
	kindLongText    kind = "too many lines to compare"
	kindLFSPointer  kind = "stored in Git LFS"
	kindLink        kind = "symbolic link"
	kindSubmodule   kind = "submodule"
	kindMedia       kind = "image or font"
	kindBinary      kind = "binary"
	kindTwoFaced    kind = "converted text that also reads as other text"
	kindAliased     kind = "image or font that a link gives another kind of name"
	kindTooLarge    kind = "too large"
	kindUnscannable kind = "too costly to scan for secrets"
	kindCredential  kind = "key or credential file"
	kindExcluded    kind = "excluded by the policy"
	kindNotIncluded kind = "not included by the policy"
	kindGitFolder   kind = "named .git"
)

// exported reports whether such a file goes into tree/.
func (k kind) exported() bool {
	return k == kindText || k == kindLockfile || k == kindLongText || k == kindLFSPointer
}

// printed reports whether such a file's lines go into change.diff.
func (k kind) printed() bool {
	return k == kindText || k == kindLink || k == kindLFSPointer || k == kindSubmodule
}

// A view is what the filter makes of one version of one path.
type view struct {
	path string
	git.Entry
	kind kind
	unified.Text
	encoding   string
	converted  []byte          // the blob, if Text is not its own bytes
	hidesASCII bool            // the blob reads differently byte by byte, so the diff prints it both ways
	secrets    []secrets.Match // in Text.Plain, without the allowed ones
	verbatim   bool            // the blob is exported as it is, under any Filter
	cacheKey   string          // "" for a file that the cache is not told of
	lock       *lockfile.Lock
}

// newView starts a view with what the name and the mode decide. If that leaves
// its kind open, it needs its blob.
func (f *filter) newView(path string, entry git.Entry) *view {
	v := &view{path: path, Entry: entry}
	if k, withheld := f.byName(path); withheld {
		v.kind = k
	} else if entry.Mode == git.Submodule {
		line := fmt.Appendf(nil, "Subproject commit %s\n", entry.ID)
		v.kind, v.Text = kindSubmodule, unified.Text{Plain: line, Masked: line}
	}
	return v
}

func (v *view) needsBlob() bool { return v != nil && v.kind == "" }

// read finishes a view from its blob.
func (b *builder) read(v *view, blob git.Object) {
	if blob.TooLarge || v.Mode == git.Link && len(blob.Data) > maxLinkSize {
		v.kind = kindTooLarge
		return
	}
	decoded, isText := text.Decode(blob.Data)
	if v.Mode == git.Link {
		decoded, isText = text.Text{UTF8: []byte(spell.Text(string(blob.Data)))}, true
	}
	switch {
	case !isText && v.Mode == git.File && media.Is(v.path, blob.Data):
		v.kind = kindMedia
	case !isText:
		v.kind = kindBinary
	case decoded.TwoFaced && (v.Mode == git.Executable || readBytewise(v.path)):
		v.kind = kindTwoFaced
	default:
		v.Plain, v.encoding = decoded.UTF8, decoded.Encoding
		if v.hidesASCII = decoded.HidesASCII; v.encoding != "" {
			v.converted = blob.Data
		}
		if v.kind = b.mask(v); v.kind.exported() && v.hidesASCII && !b.printsBothWays(v) {
			v.kind = kindTwoFaced
		}
	}
}

// mask scans a view's text, masks it, and returns its kind.
func (b *builder) mask(v *view) kind {
	found, finished := b.scanner.Scan(v.path, v.Plain)
	if !finished {
		return kindUnscannable
	}
	v.verbatim = len(found) == 0 && v.encoding == ""
	v.secrets = slices.DeleteFunc(found, func(m secrets.Match) bool { return b.filter.allowed[m.Fingerprint] })
	v.Masked = secrets.Mask(v.Plain, v.secrets)

	privateKey := slices.ContainsFunc(v.secrets, func(m secrets.Match) bool { return m.Rule == secrets.PrivateKeyRule })
	switch {
	case v.Mode == git.Link:
		return kindLink
	case credential.Is(v.path, v.Plain, privateKey):
		return kindCredential
	case isLFSPointer(v.Plain):
		return kindLFSPointer
	case unified.CountLines(v.Plain) > maxDiffLines:
		return kindLongText
	}
	return kindText
}

// isLFSPointer is as lenient as Git LFS, which takes leading space and older version lines.
func isLFSPointer(content []byte) bool {
	if len(content) > 1024 || !bytes.Contains(content, []byte("oid sha256:")) {
		return false
	}
	for line := range bytes.Lines(content) {
		if line = bytes.TrimSpace(line); len(line) > 0 && !bytes.HasPrefix(line, []byte("ext-")) {
			return bytes.HasPrefix(line, []byte("version http"))
		}
	}
	return false
}

// file returns the manifest's entry for v.
func (v *view) file() File {
	f := File{Path: v.path, Mode: string(v.Mode), Fate: Withheld, Reason: string(v.kind)}
	switch {
	case v.kind == kindLink:
		f.Link = string(v.Masked)
	case v.kind == kindMedia:
		f.Reason = string(kindBinary) // all that the cache remembers
	case v.kind.exported():
		f.Fate, f.Reason, f.Encoding = Kept, "", v.encoding
		f.Size, f.SHA256 = int64(len(v.Masked)), hexSum(v.Masked)
		if len(v.secrets) > 0 {
			f.Fate, f.Reason = Masked, "holds a secret"
		}
	}
	return f
}

func hexSum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

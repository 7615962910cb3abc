package packets

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/nofollow"
)

// ReadManifest reads the manifest of the packet in dir and checks its form: the
// paths are safe to join to tree/, and the sections cover the diff. It does not
// compare it with a digest or with the files; Verify does.
func ReadManifest(dir string) (*Manifest, error) {
	root, err := nofollow.Root(dir)
	if err != nil {
		return nil, fmt.Errorf("read packet: %w", err)
	}
	defer root.Close()
	data, err := readManifestFile(root)
	if err != nil {
		return nil, fmt.Errorf("read packet: %w", err)
	}
	return parseManifest(data)
}

func readManifestFile(root *os.File) ([]byte, error) {
	f, info, err := nofollow.File(root, ManifestName)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > maxManifestSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", ManifestName, maxManifestSize>>20)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

func parseManifest(data []byte) (*Manifest, error) {
	m := new(Manifest)
	err := json.Unmarshal(data, m)
	if err == nil {
		err = m.validate()
	}
	if err != nil {
		return nil, cmp.Or(later.Format(ManifestName, data, Format), fmt.Errorf("bad %s: %w", ManifestName, err))
	}
	return m, nil
}

func (m *Manifest) validate() error {
	if m.Format != Format {
		return fmt.Errorf("unknown format %.40q", m.Format)
	}
	previous := ""
	for _, f := range m.Files {
		if !validPath(f.Path) || f.Path <= previous {
			return fmt.Errorf("the path %.80q is malformed or out of order", f.Path)
		}
		if f.Fate != Kept && f.Fate != Masked && f.Fate != Withheld || f.Size < 0 || f.Size > maxTreeSize {
			return fmt.Errorf("the file %.80q has no valid fate or size", f.Path)
		}
		previous = f.Path
	}
	previous = ""
	var offset int64
	for _, c := range m.Changes {
		if !validPath(c.Path) || c.Path <= previous || c.OldPath != "" && !validPath(c.OldPath) {
			return fmt.Errorf("the changed path %.80q is malformed or out of order", c.Path)
		}
		if c.Coverage != Shown && c.Coverage != Excused && c.Coverage != Unseen {
			return fmt.Errorf("the change to %.80q has no valid coverage", c.Path)
		}
		if c.DiffOffset != offset || c.DiffSize < 0 || c.DiffSize > maxDiffSize-offset {
			return fmt.Errorf("the section of %.80q is misplaced", c.Path)
		}
		previous, offset = c.Path, offset+c.DiffSize
	}
	if offset != m.Diff.Size {
		return errors.New("the sections do not cover the diff")
	}
	return nil
}

func validPath(path string) bool { return len(path) <= git.MaxPathSize && spell.Valid(path) }

// encode returns the manifest's bytes: JSON with one file or change a line.
func (m *Manifest) encode() ([]byte, error) {
	var b bytes.Buffer
	b.Grow(192 * (len(m.Files) + len(m.Changes))) // a usual line
	fmt.Fprintf(&b, `{"format":%q,"diff":{"size":%d,"sha256":%q},"files":[`, m.Format, m.Diff.Size, m.Diff.SHA256)
	errFiles := encodeList(&b, m.Files)
	b.WriteString(`],"changes":[`)
	errChanges := encodeList(&b, m.Changes)
	b.WriteString("]}\n")
	return b.Bytes(), errors.Join(errFiles, errChanges)
}

func encodeList[T File | Change](b *bytes.Buffer, list []T) error {
	encoder := json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	b.WriteByte('\n')
	for i := range list {
		if i > 0 {
			b.Truncate(b.Len() - len("\n"))
			b.WriteString(",\n")
		}
		if err := encoder.Encode(&list[i]); err != nil {
			return err
		}
	}
	return nil
}

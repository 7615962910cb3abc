package receipt

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	tlogproof "github.com/transparency-dev/formats/proof"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

// MaxSize is the most bytes that a receipt, a checkpoint or a consistency file
// can have. It leaves room for dozens of post-quantum cosignatures.
const MaxSize = 128 << 10

const (
	byteOrderMark = "\xef\xbb\xbf"
	copyAgain     = "copy the original again, byte for byte"
)

var (
	// ErrBadKey means that the key or trust file is unusable. The receipt was not looked at.
	ErrBadKey = errors.New("unusable verifier key")
	// ErrNotVerified means that the receipt proves nothing under the key.
	ErrNotVerified = errors.New("receipt not verified")

	errEncoding = errors.New("the file is not in its one valid encoding; " + copyAgain)
)

// Receipt is what a verified receipt proves.
type Receipt struct {
	Statement Statement
	Index     uint64 // of the statement in the log, from 0
	TreeSize  uint64 // entries in the log at the signed checkpoint
	Origin    string // the name of the log and of its key
	// Checkpoint has the root, and says who cosigned it.
	Checkpoint *Checkpoint
}

// Verify is [ParseTrust] and then [Trust.Verify]. In the simplest case vkey is
// the line that "sequester ledger key" prints.
func Verify(data []byte, vkey string) (*Receipt, error) {
	trust, err := ParseTrust(vkey)
	if err != nil {
		return nil, err
	}
	return trust.Verify(data)
}

// Verify checks that data proves a verdict statement to be in one of t's logs,
// under a checkpoint that the quorum has cosigned.
//
// Every error wraps [ErrBadKey] or [ErrNotVerified].
func (t *Trust) Verify(data []byte) (*Receipt, error) {
	return checked(t, func() (*Receipt, error) { return t.verify(data) })
}

// checked gives a check's failure its sentinel.
func checked[T any](t *Trust, check func() (*T, error)) (*T, error) {
	if len(t.logs) == 0 {
		return nil, fmt.Errorf(`%w: the trust file names no log; add the line that "sequester ledger key" prints`, ErrBadKey)
	}
	result, err := check()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotVerified, err)
	}
	return result, nil
}

// Entry is an entry of any kind that a verified receipt proves to be in a log.
type Entry struct {
	// Data begins with its type line, which the caller must check before it believes the rest.
	Data       []byte
	Index      uint64
	Checkpoint *Checkpoint
}

// VerifyEntry is [Trust.Verify] for an entry that need not be a verdict.
func (t *Trust) VerifyEntry(data []byte) (*Entry, error) {
	return checked(t, func() (*Entry, error) {
		e, err := t.included(data)
		if err != nil {
			return nil, err
		}
		return e, t.demandQuorum(e.Checkpoint)
	})
}

func (t *Trust) verify(data []byte) (*Receipt, error) {
	e, err := t.included(data)
	if err != nil {
		return nil, err
	}
	statement, err := ParseStatement(e.Data)
	if err != nil {
		return nil, err
	}
	c := e.Checkpoint
	if err := t.demandQuorum(c); err != nil {
		return nil, err
	}
	return &Receipt{Statement: statement, Index: e.Index, TreeSize: c.Size, Origin: c.Origin, Checkpoint: c}, nil
}

// included checks all but the quorum.
func (t *Trust) included(data []byte) (*Entry, error) {
	p, err := parseProof(data)
	if err != nil {
		return nil, err
	}
	c, err := t.openCheckpoint(p.Checkpoint)
	if err != nil {
		return nil, err
	}
	hasher := rfc6962.DefaultHasher
	if proof.VerifyInclusion(hasher, p.Index, c.Size, hasher.HashLeaf(p.ExtraData), asSlices(p.Hashes), c.Root[:]) != nil {
		return nil, errors.New("the statement is not in the signed log: it or its proof was changed")
	}
	if log, _ := t.log(c.Origin); log.Standing == Retired && p.Index >= log.Size {
		return nil, fmt.Errorf("it is entry %d of a log that was retired with %d entries", p.Index, log.Size)
	}
	return &Entry{Data: p.ExtraData, Index: p.Index, Checkpoint: c}, nil
}

func asSlices(hashes [][sha256.Size]byte) [][]byte {
	path := make([][]byte, len(hashes))
	for i := range hashes {
		path[i] = hashes[i][:]
	}
	return path
}

func parseProof(data []byte) (*tlogproof.TLogProof, error) {
	if err := checkSaved(data); err != nil {
		return nil, err
	}
	if text := string(data); strings.HasPrefix(text, "c2sp.org/tlog-proof@") && hasStraySpace(text) {
		return nil, errors.New("its white space was changed: each line ends in one LF with no space before it, and no empty line comes last; " + copyAgain)
	}
	var p tlogproof.TLogProof
	// The parser has a limit on a line's length, which signatures must not have.
	head, checkpoint, _ := bytes.Cut(data, []byte("\n\n"))
	if err := p.Unmarshal(head); err != nil {
		return nil, fmt.Errorf("the file is not a tlog-proof: %.100s", err.Error())
	}
	p.Checkpoint = checkpoint
	// The parser forgives CRs, leading zeros, spare base64 bits and a missing
	// last LF. None of them survives being written again.
	if !bytes.Equal(p.Marshal(), data) {
		return nil, errEncoding
	}
	if len(p.ExtraData) == 0 {
		return nil, errors.New("the proof carries no statement")
	}
	return &p, nil
}

// checkSaved names what an editor or a checkout did to a signed file.
func checkSaved(data []byte) error {
	switch {
	case len(data) > MaxSize:
		return fmt.Errorf("the file is over %d bytes, which no receipt is", MaxSize)
	case bytes.HasPrefix(data, []byte(byteOrderMark)):
		return errors.New("the file was saved with a byte order mark (BOM); save it as UTF-8 without one, or " + copyAgain)
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		return errors.New("the file was saved as UTF-16 with a byte order mark (BOM); save it as UTF-8 without one, or " + copyAgain)
	case bytes.Contains(data, []byte("\r\n")):
		return errors.New(`the file was saved with CRLF line endings; convert them to LF, and put "*.tlog-proof -text" in .gitattributes if git changed them`)
	}
	return nil
}

// hasStraySpace recognizes what pasting or an editor does to a file.
func hasStraySpace(text string) bool {
	return strings.ContainsAny(text, "\r\t") || strings.Contains(text, "= \n") || strings.HasPrefix(text, "c2sp.org/tlog-proof@v1 ") ||
		!strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\n\n")
}

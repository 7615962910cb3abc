package receipt

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/transparency-dev/formats/log"
	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// Checkpoint is a log's signed word on its first Size entries.
type Checkpoint struct {
	Origin string
	Size   uint64
	Root   [sha256.Size]byte
	// Signed is the note, with all of its signature lines.
	Signed []byte

	// Cosignatures are those of the Trust's witnesses, and Absent names the rest.
	Cosignatures []Cosignature
	Absent       []string
	// Witnessed is true if the quorum is met, or none is demanded.
	Witnessed bool
}

// Cosignature is a witness's word that it has seen no other history of the log.
type Cosignature struct {
	Witness string
	Time    time.Time // by the witness's clock
}

// OpenCheckpoint verifies the log's signature, and the cosignatures that are
// there. It does not demand the quorum, and does not hold a retired log to its size.
//
// Every error wraps [ErrBadKey] or [ErrNotVerified].
func (t *Trust) OpenCheckpoint(signed []byte) (*Checkpoint, error) {
	return checked(t, func() (*Checkpoint, error) {
		if err := checkSaved(signed); err != nil {
			return nil, err
		}
		return t.openCheckpoint(signed)
	})
}

func (t *Trust) openCheckpoint(signed []byte) (*Checkpoint, error) {
	origin, _, _ := bytes.Cut(signed, []byte("\n"))
	signer, known := t.log(string(origin))
	switch {
	case !known && len(t.logs) == 1:
		return nil, fmt.Errorf("the checkpoint is of the log %.80q, not %q", origin, t.logs[0].Origin)
	case !known:
		return nil, fmt.Errorf("the checkpoint is of the log %.80q, which the trust file does not list", origin)
	case signer.Standing == Distrusted:
		return nil, fmt.Errorf("the key of the log %q is distrusted", signer.Origin)
	}
	n, err := t.openNote(signed, signer)
	if err != nil {
		return nil, err
	}
	var text log.Checkpoint
	if _, err := text.Unmarshal([]byte(n.Text)); err != nil || string(text.Marshal()) != n.Text || len(text.Hash) != sha256.Size {
		return nil, errors.New("the signed text is not a checkpoint of three lines")
	}

	c := &Checkpoint{Origin: text.Origin, Size: text.Size, Root: [sha256.Size]byte(text.Hash), Signed: bytes.Clone(signed)}
	for _, w := range t.witnesses {
		signature, found := signatureOf(n, w.verifier)
		if at, err := cosignature.CoSigV1Timestamp(signature); found && err == nil {
			c.Cosignatures = append(c.Cosignatures, Cosignature{Witness: w.Name, Time: at.UTC()})
		} else {
			c.Absent = append(c.Absent, w.Name)
		}
	}
	c.Witnessed = t.quorumIsMet(c.Cosignatures)
	return c, nil
}

// openNote fails if any known key's signature is wrong, or the log's is missing.
func (t *Trust) openNote(signed []byte, signer Log) (*note.Note, error) {
	verifiers := []note.Verifier{signer.verifier}
	for _, w := range t.witnesses {
		verifiers = append(verifiers, w.verifier)
	}
	n, err := note.Open(signed, note.VerifierList(verifiers...))
	if unverified, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		n, err = unverified.Note, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the checkpoint was changed: %w", err)
	}
	signatures := slices.Concat(n.UnverifiedSigs, n.Sigs)
	if _, found := signatureOf(n, signer.verifier); !found {
		other := signatures[0]
		return nil, fmt.Errorf("it names the signer %.80q (key %08x), not %q (key %08x)", other.Name, other.Hash, signer.Origin, signer.verifier.KeyHash())
	}

	// note.Open passes over repeated signers, unchecked, and spare base64 bits.
	if bytes.Count(signed[len(n.Text)+1:], []byte("\n")) != len(signatures) {
		return nil, errors.New("the checkpoint repeats a signature")
	}
	for _, s := range signatures {
		if _, err := base64.StdEncoding.Strict().DecodeString(s.Base64); err != nil {
			return nil, errors.New("a signature is not in its one valid encoding")
		}
	}
	return n, nil
}

func signatureOf(n *note.Note, key note.Verifier) (note.Signature, bool) {
	i := slices.IndexFunc(n.Sigs, func(s note.Signature) bool { return s.Name == key.Name() && s.Hash == key.KeyHash() })
	if i < 0 {
		return note.Signature{}, false
	}
	return n.Sigs[i], true
}

func (t *Trust) demandQuorum(c *Checkpoint) error {
	if c.Witnessed {
		return nil
	}
	return fmt.Errorf("the quorum %q is not met, as there is no cosignature by %s; `sequester receipt refresh` gets a cosigned receipt",
		t.quorum, strings.Join(c.Absent, ", "))
}

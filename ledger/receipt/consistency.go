package receipt

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
)

const consistencyTypeLine = "sequester/consistency/v1\n"

// MarshalConsistency returns the consistency file that leads from a log's first
// old entries to a signed checkpoint.
func MarshalConsistency(old uint64, hashes [][sha256.Size]byte, checkpoint []byte) []byte {
	data := fmt.Appendf(nil, "%sold %d\n", consistencyTypeLine, old)
	for _, hash := range hashes {
		data = append(base64.StdEncoding.AppendEncode(data, hash[:]), '\n')
	}
	return append(append(data, '\n'), checkpoint...)
}

// Follow returns the checkpoint of a consistency file, if the quorum has
// cosigned it and its log only adds to the one that old describes. Only the
// Origin, Size and Root of old are used. With a nil old, the file must begin at 0.
//
// Every error wraps [ErrBadKey] or [ErrNotVerified].
func (t *Trust) Follow(old *Checkpoint, consistency []byte) (*Checkpoint, error) {
	return checked(t, func() (*Checkpoint, error) {
		from, hashes, signed, err := parseConsistency(consistency)
		if err != nil {
			return nil, err
		}
		next, err := t.openCheckpoint(signed)
		if err != nil {
			return nil, err
		}
		if err := t.demandQuorum(next); err != nil {
			return nil, err
		}
		if old == nil {
			old = &Checkpoint{Origin: next.Origin, Root: [sha256.Size]byte(rfc6962.DefaultHasher.EmptyRoot())}
		}
		switch {
		case next.Origin != old.Origin:
			return nil, fmt.Errorf("it is of the log %q, not %q", next.Origin, old.Origin)
		case from != old.Size:
			return nil, fmt.Errorf("it begins at size %d, not %d", from, old.Size)
		case proof.VerifyConsistency(rfc6962.DefaultHasher, from, next.Size, asSlices(hashes), old.Root[:], next.Root[:]) != nil:
			return nil, fmt.Errorf("it does not prove that the log of %d entries only adds to that of %d", next.Size, from)
		}
		return next, nil
	})
}

func parseConsistency(data []byte) (old uint64, hashes [][sha256.Size]byte, checkpoint []byte, err error) {
	if err := checkSaved(data); err != nil {
		return 0, nil, nil, err
	}
	head, checkpoint, _ := bytes.Cut(data, []byte("\n\n"))
	rest, ours := strings.CutPrefix(string(head), consistencyTypeLine+"old ")
	if !ours {
		return 0, nil, nil, errors.New("the file is not a version 1 consistency file")
	}
	// A value that is read wrongly here does not come out the same below.
	lines := strings.Split(rest, "\n")
	old, _ = strconv.ParseUint(lines[0], 10, 64)
	hashes = make([][sha256.Size]byte, len(lines)-1)
	for i, line := range lines[1:] {
		hash, _ := base64.StdEncoding.DecodeString(line)
		copy(hashes[i][:], hash)
	}
	if !bytes.Equal(MarshalConsistency(old, hashes, checkpoint), data) {
		return 0, nil, nil, errEncoding
	}
	return old, hashes, checkpoint, nil
}

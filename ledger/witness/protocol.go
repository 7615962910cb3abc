package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/sequester/sequester/ledger/receipt"
)

// Bounds on an answer. They leave room for post-quantum cosignatures.
const (
	maxAnswer = 64 << 10
	maxLines  = 16
)

// otherSize is a witness's answer that it holds a tree of this size, and not of
// the size that the proof starts from. It is not signed.
type otherSize uint64

func (s otherSize) Error() string { return fmt.Sprintf("it holds a tree of %d entries", uint64(s)) }

// errOtherTree is a witness's answer that its tree of the stated size is not ours.
var errOtherTree = errors.New("it holds another tree")

// add sends one add-checkpoint request, and returns the checkpoint with the
// witness's verified cosignature.
func (c *Client) add(ctx context.Context, w peer, old uint64, proof [][32]byte, checkpoint *receipt.Checkpoint) ([]byte, error) {
	bare := withoutCosignatures(checkpoint)
	_, body, _ := bytes.Cut(receipt.MarshalConsistency(old, proof, bare), []byte("\n"))
	answer, err := w.server.Ask(ctx, "add-checkpoint", body, maxAnswer)
	if err != nil {
		return nil, err
	}
	switch answer.Status {
	case http.StatusOK:
		return c.pickCosignature(w, bare, string(answer.Body))
	case http.StatusConflict:
		size, err := strconv.ParseUint(strings.TrimSuffix(string(answer.Body), "\n"), 10, 63)
		if err == nil && size != old {
			return nil, otherSize(size)
		}
		// Witnesses of the protocol's first version refuse a second root in this way.
		if old == checkpoint.Size && old > 0 {
			return nil, errOtherTree
		}
	case http.StatusUnprocessableEntity:
		if old > 0 {
			return nil, errOtherTree
		}
	case http.StatusForbidden, http.StatusNotFound:
		return nil, fmt.Errorf("it does not know this log (%d): its operator needs what `sequester ledger key` prints", answer.Status)
	}
	return nil, fmt.Errorf("it answered %d %.80q", answer.Status, bytes.TrimSpace(answer.Body))
}

// pickCosignature keeps the one line that is w's. A witness may sign with more
// keys, but it gets to put nothing else into our checkpoints.
func (c *Client) pickCosignature(w peer, bare []byte, answer string) ([]byte, error) {
	if strings.Count(answer, "\n") <= maxLines {
		for line := range strings.Lines(answer) {
			cosigned, err := c.trust.OpenCheckpoint(append(bytes.Clone(bare), line...))
			if err != nil {
				continue
			}
			if at, ok := cosignedAt(cosigned, w.Name); ok && at.Unix() > 0 {
				return cosigned.Signed, nil
			}
		}
	}
	return nil, errors.New("its answer holds no valid cosignature by the key in the trust file")
}

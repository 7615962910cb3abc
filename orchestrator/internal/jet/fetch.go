package jet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sequester/sequester/internal/problem"
)

// Fetch makes file hold o, with its offset at the start, or else leaves it empty. It never
// writes more than o.Size. It goes on through the loss of a node until ctx ends. Its error
// wraps ErrGone if NATS has lost the object.
func (s *Spoke) Fetch(ctx context.Context, o Object, file *os.File) error {
	err := errors.Join(checkName(o.Name), file.Truncate(0))
	if err == nil {
		err = s.download(ctx, o, io.NewOffsetWriter(file, 0))
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("fetch %s: %w", o.Name, err), file.Truncate(0))
	}
	return nil
}

func (s *Spoke) download(ctx context.Context, o Object, to io.Writer) error {
	var chunks string
	if err := s.retry(ctx, func(ctx context.Context) (err error) {
		chunks, err = s.chunksOf(ctx, o.Name)
		return err
	}); err != nil {
		return err
	}
	sum := sha256.New()
	for left, next := o.Size, uint64(1); left > 0; {
		var chunk stored
		if err := s.retry(ctx, func(ctx context.Context) (err error) {
			chunk, err = s.read(ctx, query{NextOf: chunks, From: next})
			return err
		}); err != nil {
			return err
		}
		if len(chunk.Data) == 0 || int64(len(chunk.Data)) > left {
			return errAltered("size")
		}
		if _, err := io.MultiWriter(to, sum).Write(chunk.Data); err != nil {
			return err
		}
		left, next = left-int64(len(chunk.Data)), chunk.Sequence+1
	}
	if o.Size < 0 || hex.EncodeToString(sum.Sum(nil)) != o.SHA256 {
		return errAltered("SHA-256")
	}
	return nil
}

func errAltered(what string) error {
	return problem.Refused("what NATS holds has another %s than the daemon gave", what).
		Hint("find out who else can write to the object store")
}

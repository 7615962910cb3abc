package jet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/problem"
)

// lagTime is how long an absence is put down to a replica that has yet to catch up.
const lagTime = 5 * time.Second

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
	var store jetstream.Stream
	var chunks string
	if err := s.seek(ctx, func(ctx context.Context) (err error) {
		if store, err = s.js.Stream(ctx, s.objects()); err != nil {
			return err
		}
		if chunks, err = s.chunksOf(ctx, store, o.Name); err == nil && chunks == "" {
			return jetstream.ErrMsgNotFound
		}
		return err
	}); err != nil {
		return err
	}
	sum := sha256.New()
	for left, next := o.Size, uint64(1); left > 0; {
		var chunk *jetstream.RawStreamMsg
		if err := s.seek(ctx, func(ctx context.Context) (err error) {
			chunk, err = store.GetMsg(ctx, next, jetstream.WithGetMsgSubject(chunks))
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

// seek retries a read, and believes that something is absent once that has lasted.
func (s *Spoke) seek(ctx context.Context, read func(context.Context) error) error {
	var absentSince time.Time
	return s.retry(ctx, func(ctx context.Context) error {
		err := read(ctx)
		switch {
		case !errors.Is(err, jetstream.ErrMsgNotFound) && !errors.Is(err, jetstream.ErrStreamNotFound):
			absentSince = time.Time{}
		case absentSince.IsZero():
			absentSince = time.Now()
		case time.Since(absentSince) > lagTime:
			return final{ErrGone}
		}
		if errors.Is(err, nats.ErrNoResponders) { // Either no replica is ready, or the store is gone.
			if _, lost := s.js.Stream(ctx, s.objects()); errors.Is(lost, jetstream.ErrStreamNotFound) {
				return final{ErrGone}
			}
		}
		return err
	})
}

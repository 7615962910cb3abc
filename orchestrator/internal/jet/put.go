package jet

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var errChunksLost = errors.New("NATS lost a part of it")

// Put stores what write writes, in place of any object of that name. It goes on through the
// loss of a node until ctx ends, and calls write again if NATS loses what it had. An error of
// write's own is returned at once. Two calls at a time must not have one name.
func (h *Hub) Put(ctx context.Context, name string, write func(io.Writer) error) (Object, error) {
	if err := checkName(name); err != nil {
		return Object{}, err
	}
	for {
		var id [16]byte
		_, _ = rand.Read(id[:]) // It never fails.
		u := &upload{hub: h, ctx: ctx, id: hex.EncodeToString(id[:]), room: h.room(), sum: sha256.New()}
		err := u.run(name, write)
		if err == nil {
			return Object{Name: name, SHA256: hex.EncodeToString(u.sum.Sum(nil)), Size: u.size}, nil
		}
		if u.count > 0 {
			go h.sweep(h.chunks(u.id))
		}
		if !errors.Is(err, errChunksLost) || !pause(ctx, retryPause) {
			return Object{}, fmt.Errorf("store %s: %w", name, err)
		}
	}
}

// sweep removes chunks that no object has. What it misses goes when a hub is next opened.
func (h *Hub) sweep(chunks string) { _ = h.insist(h.life, purge(h.store, chunks)) }

// upload is one pass over an object's bytes.
type upload struct {
	hub   *Hub
	ctx   context.Context
	id    string
	room  int
	sum   hash.Hash
	size  int64
	count uint32 // of the chunks that were sent, whatever became of them
}

func (u *upload) run(name string, write func(io.Writer) error) error {
	chunker := bufio.NewWriterSize(u, u.room)
	if err := write(chunker); err != nil {
		return err
	}
	if err := chunker.Flush(); err != nil {
		return err
	}
	h := u.hub
	var replaced string
	if err := h.retry(u.ctx, func(ctx context.Context) (err error) {
		replaced, err = h.chunksOf(ctx, name)
		if errors.Is(err, ErrGone) {
			return nil
		}
		return err
	}); err != nil {
		return err
	}
	if err := h.retry(u.ctx, func(ctx context.Context) error { return u.seal(ctx, name) }); err != nil {
		return err
	}
	if replaced != "" {
		go h.sweep(replaced)
	}
	return nil
}

func (u *upload) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, u.room) {
		u.count++
		// By this id the server drops a chunk whose acknowledgement was lost.
		once := jetstream.WithMsgID(fmt.Sprint(u.id, "-", u.count))
		if err := u.hub.retry(u.ctx, func(ctx context.Context) error {
			_, err := u.hub.js.Publish(ctx, u.hub.into+u.hub.chunks(u.id), chunk, once)
			return err
		}); err != nil {
			return written, err
		}
		u.sum.Write(chunk)
		u.size += int64(len(chunk))
		written += len(chunk)
	}
	return written, nil
}

// seal gives the chunks their name, if the store has exactly those that were sent.
func (u *upload) seal(ctx context.Context, name string) error {
	h, chunks := u.hub, u.hub.chunks(u.id)
	state, err := h.store.Info(ctx, jetstream.WithSubjectFilter(chunks))
	if err != nil {
		return err
	}
	if state.State.Subjects[chunks] != uint64(u.count) {
		return final{errChunksLost}
	}
	meta, unencodable := json.Marshal(jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name}, Bucket: h.bucket(), NUID: u.id,
		Size: uint64(u.size), Chunks: u.count, Digest: jetstream.GetObjectDigestValue(u.sum),
	})
	if unencodable != nil {
		return final{unencodable}
	}
	_, err = h.js.PublishMsg(ctx, &nats.Msg{
		Subject: h.into + h.metaOf(name), Data: meta, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}},
	})
	return err
}

// Remove leaves nothing of the object that has o's name, if there is one.
func (h *Hub) Remove(ctx context.Context, o Object) error {
	if err := checkName(o.Name); err != nil {
		return err
	}
	err := h.insist(ctx, func(ctx context.Context) error {
		chunks, err := h.chunksOf(ctx, o.Name)
		if err == nil {
			err = purge(h.store, chunks)(ctx)
		}
		if err != nil && !errors.Is(err, ErrGone) {
			return err
		}
		return purge(h.store, h.metaOf(o.Name))(ctx)
	})
	if err != nil {
		return fmt.Errorf("remove %s: %w", o.Name, err)
	}
	return nil
}

package transport

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// keptFor is how long a body outlasts its sending over HTTP/2. A server that closes a
	// connection or refuses a stream says so within a round trip, and net/http then sends
	// the request again. A model may take minutes to begin its reply.
	keptFor = 250 * time.Millisecond
	// maxFrame leaves room for a frame's header in 4 KiB. An HTTP/2 connection keeps a buffer
	// as large as the largest frame that it has sent, and each review has a connection.
	maxFrame = 4<<10 - 16
)

var errSentLongAgo = errors.New("the provider turned the request away long after it was sent")

// body is a request's body, for as long as net/http may ask for it. A reply refers to its
// request, so without this a stream would keep the body until its end.
type body struct {
	freed func()
	http2 atomic.Bool

	mu     sync.Mutex
	data   []byte
	expiry *time.Timer
}

// open is the request's GetBody.
func (b *body) open() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.expiry != nil {
		b.expiry.Stop()
	}
	if b.data == nil {
		return nil, errSentLongAgo
	}
	return &reader{rest: b.data, http2: &b.http2}, nil
}

// sent starts the time for which the body is kept. An HTTP/1 connection is always a new
// one, and net/http never repeats a request on such.
func (b *body) sent() {
	if !b.http2.Load() {
		b.drop()
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data != nil {
		b.expiry = time.AfterFunc(keptFor, b.drop)
	}
}

// drop leaves the data to the readers that are open.
func (b *body) drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data = nil; b.expiry != nil {
		b.expiry.Stop()
	}
	if b.freed != nil {
		b.freed()
		b.freed = nil
	}
}

// reader lets go of its data at the end, or when it is closed.
type reader struct {
	http2 *atomic.Bool

	mu     sync.Mutex
	rest   []byte
	closed bool
}

func (r *reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return 0, io.ErrClosedPipe // An EOF would end the request early.
	}
	if r.http2.Load() {
		p = p[:min(len(p), maxFrame)]
	}
	n := copy(p, r.rest)
	if r.rest = r.rest[n:]; len(r.rest) == 0 {
		r.rest = nil
		return n, io.EOF
	}
	return n, nil
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rest, r.closed = nil, true
	return nil
}

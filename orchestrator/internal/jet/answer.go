package jet

import (
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// What one worker may have waiting for answers. More is dropped, and comes again. The limits
// are each worker's own, so that its slow calls hold up no other's.
const (
	maxOpenCalls = 1024
	maxOpenBytes = 4 * MaxMessage
)

// notEnrolled is the header of the unsigned hint that a stranger gets.
const notEnrolled = "Sequester-Not-Enrolled"

// desk answers requests.
type desk struct {
	*Hub
	known   func(key string) bool
	answer  func(worker string, request []byte) []byte
	callers map[string]*caller // by key; only for receive, which never runs twice at once
}

// caller is a worker whose signature has been seen.
type caller struct {
	assembly // only for receive

	mu    sync.Mutex
	open  map[callID]bool
	bytes int
}

// Answer has answer called, each time in a new goroutine, with every request that a known
// key signed. A try of a request is dropped while another is being answered, but not after
// that. known must be quick. Call Answer once.
func (h *Hub) Answer(known func(key string) bool, answer func(worker string, request []byte) []byte) error {
	d := &desk{Hub: h, known: known, answer: answer, callers: map[string]*caller{}}
	_, err := h.conn.Subscribe(h.ask("*"), d.receive)
	if err == nil {
		err = h.settle()
	}
	if err != nil {
		return fmt.Errorf("listen to workers: %w", err)
	}
	return nil
}

// receive pays no heed to msg.Reply, by which a sender could have the daemon publish anywhere.
func (d *desk) receive(msg *nats.Msg) {
	worker := strings.TrimPrefix(msg.Subject, d.ask(""))
	f, ok := parseFrame(msg.Data)
	if !ok || !isKey(worker) {
		return
	}
	if !d.known(worker) {
		if f.Offset == 0 {
			_ = d.conn.PublishMsg(&nats.Msg{Subject: d.reply(worker, f.Call), Header: nats.Header{notEnrolled: {"1"}}})
		}
		return
	}
	if !(envelope{from: worker, to: d.id.key}).holds(f) {
		d.warn("dropped a forged request", fmt.Errorf("it is not signed by the worker %s", worker))
		return
	}
	c := d.callers[worker]
	if c == nil {
		c = &caller{open: map[callID]bool{}}
		d.callers[worker] = c
	}
	request, whole := c.add(f)
	if !whole || !c.admit(f.Call, len(request)) {
		return
	}
	go func() {
		defer c.release(f.Call, len(request))
		reply := envelope{from: d.id.key, to: worker, request: &f.Digest}.enclose(f.Call, d.answer(worker, request))
		_ = d.send(d.life, reply, d.reply(worker, f.Call), "") // The worker asks again.
	}()
}

func (c *caller) admit(call callID, size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[call] || len(c.open) >= maxOpenCalls || c.bytes+size > maxOpenBytes {
		return false
	}
	c.open[call] = true
	c.bytes += size
	return true
}

func (c *caller) release(call callID, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, call)
	c.bytes -= size
}

package supervise

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/sequester/sequester/internal/safetext"
)

const (
	maxLineBytes = 4 << 10
	maxQueued    = 1024
)

// Output is a queue of lines that never makes a writer wait. What a slow reader has no
// room for is left out, and a later line says how much. The lines are not escaped.
type Output struct {
	mu      sync.Mutex
	queue   chan string
	leftOut int
	closed  bool
}

// NewOutput returns an empty queue.
func NewOutput() *Output { return &Output{queue: make(chan string, maxQueued+1)} }

// Lines is closed by Close.
func (o *Output) Lines() <-chan string { return o.queue }

// Add queues a line.
func (o *Output) Add(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	if len(o.queue) >= maxQueued-min(o.leftOut, 1) {
		o.leftOut++
		return
	}
	o.confess()
	o.queue <- safetext.Clip(line, maxLineBytes)
}

// Close ends the queue after the lines that are in it.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.confess()
		o.closed = true
		close(o.queue)
	}
}

func (o *Output) confess() {
	if o.leftOut > 0 {
		o.queue <- fmt.Sprintf("[%d lines were left out: they came faster than they were read]", o.leftOut)
		o.leftOut = 0
	}
}

// Writer queues each line that is written to it, after a prefix. Closing it queues a last
// line that has no end. A secret that stands whole in a line is masked.
func (o *Output) Writer(prefix string, secrets ...string) io.WriteCloser {
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) { // One may begin another.
		pairs = append(pairs, secret, "[secret]")
	}
	return &lineWriter{to: o, prefix: prefix, mask: strings.NewReplacer(pairs...)}
}

type lineWriter struct {
	to     *Output
	prefix string
	mask   *strings.Replacer

	mu   sync.Mutex
	line []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for part := range bytes.Lines(p) {
		text, ends := bytes.CutSuffix(part, []byte("\n"))
		// One byte more than fits shows Add that the line was longer.
		w.line = append(w.line, text[:min(len(text), maxLineBytes+1-len(w.line))]...)
		if ends {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.line) > 0 {
		w.flush()
	}
	return nil
}

func (w *lineWriter) flush() {
	w.to.Add(w.prefix + w.mask.Replace(strings.TrimSuffix(string(w.line), "\r")))
	w.line = w.line[:0]
}

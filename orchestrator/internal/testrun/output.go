package testrun

import (
	"bytes"
	"strings"

	"github.com/sequester/sequester/internal/safetext"
)

const (
	// So much of each end of the output is kept.
	headBytes, tailBytes = 16 << 10, 48 << 10
	// windowBytes of each end are searched for secrets, so that one which spans a cut
	// is seen whole.
	windowBytes = 128 << 10

	gap = "\n[output left out]\n"
)

// window is the two ends of a stream.
type window struct {
	Head, Tail []byte
	Total      int64
}

func (w *window) Write(p []byte) (int, error) {
	w.Total += int64(len(p))
	room := min(len(p), windowBytes-len(w.Head))
	w.Head, w.Tail = append(w.Head, p[:room]...), append(w.Tail, p[room:]...)
	if excess := len(w.Tail) - windowBytes; excess > windowBytes {
		w.Tail = append(w.Tail[:0], w.Tail[excess:]...)
	}
	return len(p), nil
}

// text masks before it cuts, and before it escapes: either would disguise a secret.
func (w *window) text(o Options) (string, error) {
	head, tail := w.Head, w.Tail
	cut := w.Total > int64(len(head)+len(tail))
	if cut {
		head = append(head[:len(head):len(head)], '\n')
	}
	masked, err := o.Filter.Mask(bytes.Join([][]byte{head, tail}, nil))
	if err != nil {
		return "", err
	}
	text := clean(string(masked), o.Marker)
	if len(text) > headBytes+tailBytes {
		return text[:safetext.Boundary(text, headBytes)] + gap + text[safetext.Boundary(text, len(text)-tailBytes):], nil
	}
	if cut {
		text += gap
	}
	return text, nil
}

// clean returns printable lines that cannot close a prompt's fence.
func clean(text, marker string) string {
	text = strings.Join(safetext.Lines(text), "\n")
	if marker == "" {
		return text
	}
	return strings.ReplaceAll(text, marker, "[marker]")
}

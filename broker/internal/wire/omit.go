package wire

import (
	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

// Omission takes calls out of a reply, and has the assistant say Note instead. The note
// stands before the calls that are left, as providers want nothing between a call and
// its result. A reply that has no call left ends as one that never had any.
type Omission struct {
	IDs  map[string]bool
	Note string
}

// Omit rewrites a body that ReadReply has accepted.
func (f *Format) Omit(body []byte, o Omission) ([]byte, error) {
	if len(o.IDs) == 0 {
		return body, nil
	}
	root, err := jsontree.Parse(body)
	if err != nil {
		return nil, err
	}
	f.omit(o, root)
	return root.Bytes(), root.Err()
}

// Omit rewrites the steps of a stream that has ended, from its first Calling step or earlier.
func (s *Stream) Omit(steps []Step, o Omission) ([]Step, error) {
	if len(o.IDs) == 0 {
		return steps, nil
	}
	begun := false
	return rewriteSteps(steps, s.reader.omitter(&s.Reply, o), func(step Step) bool {
		begun = begun || step.Role == Calling || step.Role == Final
		return begun
	})
}

// KeepAlive returns an event that adds nothing to the reply. Unlike a comment, it reaches
// the part of a client that gives up on a silent stream.
func (s *Stream) KeepAlive() sse.Event { return s.reader.keepAlive() }

func (o Omission) leavesCalls(reply *Reply) bool { return len(reply.Calls) > len(o.IDs) }

// edit changes a list of blocks or items, of which callID knows the calls. It reports
// whether any is left.
func (o Omission) edit(list *jsontree.Value, callID func(*jsontree.Value) string, note object) (left bool) {
	at := firstCall(list, callID)
	for _, item := range list.Items() {
		if id := callID(item); o.IDs[id] {
			item.Remove()
		} else {
			left = left || id != ""
		}
	}
	list.Insert(at, note.encode())
	return left
}

// firstCall returns the list's length if it has no call.
func firstCall(list *jsontree.Value, callID func(*jsontree.Value) string) int {
	for i, item := range list.Items() {
		if callID(item) != "" {
			return i
		}
	}
	return list.Len()
}

// places renumbers the blocks or items of a stream, around the note and the gaps.
type places struct {
	note int64
	gone map[int64]bool
}

func (p places) of(old int64) int64 {
	index := old
	if old >= p.note {
		index++
	}
	for gap := range p.gone {
		if gap < old {
			index--
		}
	}
	return index
}

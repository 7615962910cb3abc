package snapshot

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/isolation"
)

const (
	maxText   = 16 << 20  // A larger file is only searched.
	maxGrowth = 256 << 20 // of all files together
)

type move struct{ from, to string }

// A rewriter replaces the paths of one site with those of another.
type rewriter struct {
	// moves has the longest path first, and those that stay too, which may lie in one that moves.
	moves           []move
	growth          int
	rewritten, left *List
}

func newRewriter(from, to Site, rewritten, left *List) *rewriter {
	w := &rewriter{rewritten: rewritten, left: left}
	for i, old := range from.paths() {
		// What the bot wrote of its own HOME or /work is the same everywhere.
		own := within(isolation.HomeDir, old) || within(isolation.WorkDir, old)
		if fresh := to.paths()[i]; isPlain(old) && !own && fresh != "" {
			w.moves = append(w.moves, move{old, fresh})
		}
	}
	slices.SortStableFunc(w.moves, func(a, b move) int { return len(b.from) - len(a.from) })
	return w
}

func within(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// isPlain reports whether a path can stand in a quoted string of any format.
func isPlain(name string) bool {
	return path.IsAbs(name) && name != "/" && path.Clean(name) == name && len(name) <= maxPathSize && spell.Printable(name) && !strings.ContainsAny(name, "\"'\\$`")
}

// find is a Finder of old paths. In a database no delimiter need stand around one.
func (w *rewriter) find(data []byte) string {
	for _, m := range w.moves {
		if m.from != m.to && bytes.Contains(data, []byte(m.from)) {
			return m.from
		}
	}
	return ""
}

// mostAdded bounds how much longer text can get.
func (w *rewriter) mostAdded(text string) (added int) {
	for _, m := range w.moves {
		added += strings.Count(text, m.from) * max(0, len(m.to)-len(m.from))
	}
	return added
}

func (w *rewriter) noteLeft(name, old string) {
	if old != "" {
		w.left.add(name, "it still has "+old)
	}
}

// text rewrites data if it is text, and notes what is rewritten and what is left.
func (w *rewriter) text(name string, data []byte) ([]byte, error) {
	old := w.find(data)
	if old == "" || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		w.noteLeft(name, old)
		return data, nil
	}
	var out []byte
	var copied int
	var replaced, left string
	for at := 0; at < len(data); at++ {
		if data[at] != '/' {
			continue
		}
		i := slices.IndexFunc(w.moves, func(m move) bool {
			return bytes.HasPrefix(data[at:], []byte(m.from)) && endsPath(data[at+len(m.from):])
		})
		if i < 0 {
			continue
		}
		m := w.moves[i]
		switch {
		case m.from == m.to:
		case !startsPath(data[:at]) || !isPlain(m.to):
			left = m.from
		default:
			if w.growth += max(0, len(m.to)-len(m.from)); w.growth > maxGrowth {
				return nil, problem.Refused("rewriting its paths would add over %d MiB to the snapshot", maxGrowth>>20).Hint("restore it under a shorter path")
			}
			out, copied, replaced = append(append(out, data[copied:at]...), m.to...), at+len(m.from), m.from
		}
		at += len(m.from) - 1
	}
	if w.noteLeft(name, left); replaced != "" {
		w.rewritten.add(name, "it had "+replaced)
	}
	return append(out, data[copied:]...), nil
}

func inName(c byte) bool {
	return c >= utf8.RuneSelf || c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// endsPath tells /home/al from /home/alice and /home/al.old, but takes a sentence's full stop.
func endsPath(after []byte) bool {
	after = bytes.TrimPrefix(after, []byte("."))
	return len(after) == 0 || !inName(after[0])
}

// startsPath tells /home/al from /mnt/home/al and ./home/al, but takes an escape such as \n before it.
func startsPath(before []byte) bool {
	n := len(before)
	return n == 0 || !inName(before[n-1]) && !strings.ContainsRune(".~}", rune(before[n-1])) || n > 1 && before[n-2] == '\\'
}

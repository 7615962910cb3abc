package workcopy

import (
	"bytes"
	"slices"
)

const placeholder = "[masked:"

// masks know the lines that the agent got in place of a file's own.
type masks struct {
	hidden       map[string][]string // by the masked line, in order, without line ends
	placeholders int                 // how many the file itself has
}

func masksOf(plain, masked []byte) masks {
	m := masks{hidden: map[string][]string{}, placeholders: bytes.Count(plain, []byte(placeholder))}
	shown := slices.Collect(bytes.Lines(masked))
	for i, line := range slices.Collect(bytes.Lines(plain)) {
		if i < len(shown) && !bytes.Equal(line, shown[i]) {
			key := string(withoutEnd(shown[i]))
			m.hidden[key] = append(m.hidden[key], string(withoutEnd(line)))
		}
	}
	return m
}

// lift puts the secrets back into an edited file. It fails if the agent has edited or copied
// a masked line, or deleted only some of those that look alike.
func (m masks) lift(edited []byte) (plain []byte, ok bool) {
	if m.hidden == nil {
		return edited, true
	}
	used := map[string]int{}
	for line := range bytes.Lines(edited) {
		key := string(withoutEnd(line))
		if own := m.hidden[key]; used[key] < len(own) {
			plain, line = append(plain, own[used[key]]...), line[len(key):]
			used[key]++
		}
		plain = append(plain, line...)
	}
	for key, count := range used {
		if count != len(m.hidden[key]) {
			return nil, false
		}
	}
	return plain, bytes.Count(plain, []byte(placeholder)) <= m.placeholders
}

func withoutEnd(line []byte) []byte { return bytes.TrimRight(line, "\r\n") }

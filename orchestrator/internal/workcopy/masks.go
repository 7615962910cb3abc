package workcopy

import (
	"bytes"
	"slices"

	"github.com/sequester/sequester/internal/edit"
)

const placeholder = "[masked:"

// masks know the lines that the agent got in place of a file's own.
type masks struct {
	hidden       map[string][]string // by the masked line, in order, without line ends
	placeholders int                 // how many the file itself has
	show         func([]byte) []byte
}

func masksOf(s edit.Source) masks {
	m := masks{hidden: map[string][]string{}, placeholders: bytes.Count(s.Data, []byte(placeholder)), show: s.Show}
	shown := linesOf(s.Masked)
	for i, line := range linesOf(s.Data) {
		if i < len(shown) && !bytes.Equal(line, shown[i]) {
			key := string(withoutEnd(shown[i]))
			m.hidden[key] = append(m.hidden[key], string(withoutEnd(line)))
		}
	}
	return m
}

// lift puts the secrets back into an edited file, or says why it may not: the agent has edited
// or copied a masked line, or deleted only some of those that look alike, or has changed what
// a secret is known by, so that the reviewer and the next agent would get it.
func (m masks) lift(edited []byte) (plain []byte, fault string) {
	if m.hidden == nil {
		return edited, ""
	}
	used, lifted := map[string]int{}, map[int]string{}
	for i, line := range linesOf(edited) {
		key := string(withoutEnd(line))
		if own := m.hidden[key]; used[key] < len(own) {
			plain, line, lifted[i] = append(plain, own[used[key]]...), line[len(key):], key
			used[key]++
		}
		plain = append(plain, line...)
	}
	for key, count := range used {
		if count != len(m.hidden[key]) {
			return nil, whyMasked
		}
	}
	if bytes.Count(plain, []byte(placeholder)) > m.placeholders {
		return nil, whyMasked
	}
	for i, line := range linesOf(m.show(plain)) {
		if key, ok := lifted[i]; ok && string(withoutEnd(line)) != key {
			return nil, whyUnmasked
		}
	}
	return plain, ""
}

func linesOf(text []byte) [][]byte { return slices.Collect(bytes.Lines(text)) }

func withoutEnd(line []byte) []byte { return bytes.TrimRight(line, "\r\n") }

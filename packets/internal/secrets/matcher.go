package secrets

import (
	"slices"
	"strings"
)

// A matcher finds which groups of keywords occur in a text, in one pass and in
// any ASCII case: an Aho-Corasick automaton. Its table has a column only for
// the bytes that keywords use, so it is built in well under a millisecond and
// fits the processor's cache, which the libraries' 256 columns do not.
type matcher struct {
	column [256]uint8 // 0 for a byte that no keyword has
	width  uint32
	next   []uint32 // by row+column: the next row, plus endsKeyword
	groups [][]int  // by state: the groups that have a keyword ending here
	count  int      // of groups
	reach  int      // the length of the longest keyword
}

const endsKeyword = 1 << 31

func newMatcher(groups [][]string) *matcher {
	m := &matcher{width: 1, count: len(groups), groups: [][]int{nil}}
	all := strings.ToLower(strings.Join(slices.Concat(groups...), ""))
	for _, c := range []byte(all) {
		if m.column[c] == 0 {
			m.column[c] = uint8(m.width)
			if 'a' <= c && c <= 'z' {
				m.column[c-'a'+'A'] = uint8(m.width)
			}
			m.width++
		}
	}
	m.next = make([]uint32, (len(all)+1)*int(m.width))
	for group, keywords := range groups {
		for _, keyword := range keywords {
			m.insert(keyword, group)
		}
	}
	m.link()
	return m
}

func (m *matcher) insert(keyword string, group int) {
	var row uint32
	for _, c := range []byte(keyword) {
		edge := &m.next[row+uint32(m.column[c])]
		if *edge == 0 {
			*edge = uint32(len(m.groups)) * m.width
			m.groups = append(m.groups, nil)
		}
		row = *edge
	}
	m.groups[row/m.width] = append(m.groups[row/m.width], group)
	m.reach = max(m.reach, len(keyword))
}

// link turns the trie into an automaton, breadth first. Where a state has no
// edge, it takes that of its fallback: the state of its longest proper suffix.
func (m *matcher) link() {
	type visit struct{ row, fallback uint32 }
	for queue := []visit{{}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		edges, fallback := m.next[at.row:][:m.width], m.next[at.fallback:][:m.width]
		if at.row == 0 {
			fallback = make([]uint32, m.width)
		}
		for column, inherited := range fallback {
			edge := &edges[column]
			if *edge == 0 {
				*edge = inherited
				continue
			}
			child := visit{*edge, inherited &^ endsKeyword}
			groups := &m.groups[child.row/m.width]
			if *groups = append(*groups, m.groups[child.fallback/m.width]...); len(*groups) > 0 {
				*edge |= endsKeyword
			}
			queue = append(queue, child)
		}
	}
}

// find reports for each group whether text has one of its keywords. It returns nil if none has.
//
// Each step must wait for the one before it, so three parts of the text are read
// side by side. They overlap by the longest keyword.
func (m *matcher) find(text []byte) []bool {
	var found []bool
	stride := max(0, len(text)-m.reach) / 3
	size := len(text) - 2*stride
	first, second, third := text[:size], text[stride:][:size], text[2*stride:][:size]
	next, column := m.next, &m.column
	var a, b, c uint32
	for i := range first {
		a = next[a+uint32(column[first[i]])]
		b = next[b+uint32(column[second[i]])]
		c = next[c+uint32(column[third[i]])]
		if (a|b|c)&endsKeyword != 0 {
			a, b, c = a&^endsKeyword, b&^endsKeyword, c&^endsKeyword
			found = m.note(found, a, b, c)
		}
	}
	return found
}

// note adds to found the groups that have a keyword ending at one of rows.
func (m *matcher) note(found []bool, rows ...uint32) []bool {
	if found == nil {
		found = make([]bool, m.count)
	}
	for _, row := range rows {
		for _, group := range m.groups[row/m.width] {
			found[group] = true
		}
	}
	return found
}

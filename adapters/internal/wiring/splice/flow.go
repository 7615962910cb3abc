package splice

import "strings"

// flowStyle edits collections in brackets, which JSON5 and YAML have alike.
type flowStyle struct {
	// step is one level of indentation. Without it, all that is new is on one line.
	step string
	key  func(string) string
	// value spells v, over several lines if step is not empty.
	value func(v any, step string) string
}

// apply makes a change among the items of parent.
func (s flowStyle) apply(text string, parent *node, c change) string {
	last := c.path[len(c.path)-1]
	i := parent.index(last)
	if c.verb == drop {
		return dropFromFlow(text, parent, i)
	}
	if c.verb == put {
		it, step := parent.items[i], s.step
		if !beginsLine(text, it.start) {
			step = ""
		}
		return replace(text, it.value.start, it.value.end, indented(text, s.value(c.value, step), indentation(text, it.start)))
	}
	entry := func(step string) string {
		if key, named := last.(string); named {
			return s.key(key) + ": " + s.value(c.value, step)
		}
		return s.value(c.value, step)
	}
	switch {
	case len(parent.items) == 0:
		return s.addFirst(text, parent, entry(s.step))
	case i < 0:
		return s.addLast(text, parent, entry)
	}
	at := parent.items[i].start
	if beginsLine(text, at) {
		return insert(text, at, indented(text, entry(s.step)+",\n", indentation(text, at)))
	}
	return insert(text, at, entry("")+", ")
}

func (s flowStyle) addFirst(text string, parent *node, entry string) string {
	closer, outer := parent.end-1, indentation(text, parent.start)
	switch {
	case s.step == "":
		return insert(text, parent.start+1, entry)
	case beginsLine(text, closer):
		return insert(text, endOfLineBefore(text, closer), indented(text, "\n"+entry, outer+s.step))
	default:
		return insert(text, closer, indented(text, "\n"+entry, outer+s.step)+newline(text)+outer)
	}
}

// addLast keeps a comment with the item that it follows, and a trailing comma last.
func (s flowStyle) addLast(text string, parent *node, entry func(step string) string) string {
	last, closer := parent.items[len(parent.items)-1], parent.end-1
	if !beginsLine(text, last.start) || !beginsLine(text, closer) {
		return insert(text, last.value.end, ", "+entry(""))
	}
	lines := indented(text, "\n"+entry(s.step), indentation(text, last.start))
	if last.comma > 0 {
		return insert(text, endOfLineBefore(text, closer), lines+",")
	}
	return insert(insert(text, endOfLineBefore(text, closer), lines), last.value.end, ",")
}

func dropFromFlow(text string, parent *node, i int) string {
	it := parent.items[i]
	start, end := it.start, max(it.value.end, it.comma)
	if len(parent.items) == 1 && strings.TrimSpace(text[parent.start+1:start]+text[end:parent.end-1]) == "" {
		return replace(text, parent.start+1, parent.end-1, "")
	}
	switch rest := text[end:lineEnd(text, end)]; {
	case beginsLine(text, start) && strings.TrimSpace(rest) == "":
		text = dropLines(text, start, end)
	case beginsLine(text, start) || i == 0:
		text = replace(text, start, end+len(rest)-len(strings.TrimLeft(rest, " ")), "")
	default:
		text = replace(text, len(strings.TrimRight(text[:start], " ")), end, "")
	}
	if it.comma == 0 && i > 0 {
		comma := parent.items[i-1].comma
		text = replace(text, comma-1, comma, "")
	}
	return text
}

package secrets

import (
	"bytes"
	"regexp/syntax"
	"slices"
)

// A Span is the bytes from Start up to End.
type Span struct{ Start, End int }

// A sieve narrows a text to the windows where an expression could match. Short
// keywords such as "sk" and "ey" occur in nearly every file; their shapes do not.
// It has a branch for each alternative at the top of the expression.
type sieve []branch

type branch struct {
	stages [][]*finder // a match contains a shape of every stage
	reach  extent
}

func newSieve(expression string) sieve {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return sieve{{}} // it passes everything, and compiling reports the fault
	}
	alternatives := []*syntax.Regexp{re}
	if re.Op == syntax.OpAlternate {
		alternatives = re.Sub
	}
	var s sieve
	for _, alternative := range alternatives {
		b := branch{reach: extentOf(alternative)}
		needs := needsOf(alternative)
		for _, n := range needs[:min(len(needs), 3)] {
			var stage []*finder
			for _, shape := range n {
				stage = append(stage, newFinder(shape))
			}
			b.stages = append(b.stages, stage)
		}
		s = append(s, b)
	}
	return s
}

// windows returns disjoint spans in order. Each match lies inside one, with the
// byte before and the byte after it, which decide \b, ^ and $.
func (s sieve) windows(text []byte) []Span {
	var all []Span
	for _, b := range s {
		windows := []Span{{0, len(text)}}
		for _, stage := range b.stages {
			var narrowed []Span
			for _, window := range windows {
				for _, f := range stage {
					narrowed = b.appendAround(narrowed, text, window, f)
				}
			}
			windows = merge(narrowed)
		}
		all = append(all, windows...)
	}
	return merge(all)
}

// appendAround adds the reach of a match around each place in window that has f's shape.
func (b branch) appendAround(spans []Span, text []byte, window Span, f *finder) []Span {
	text = text[:window.End]
	for from := window.Start; ; {
		at := f.index(text, from)
		if at < 0 {
			return spans
		}
		start := b.back(text, at, window.Start)
		// Every further hit before covered is served too, which keeps dense hits linear.
		covered := b.forward(text, at)
		spans = append(spans, Span{start, b.forward(text, covered)})
		from = max(covered, at+1)
	}
}

// back returns a place before the start of any match that includes text[at].
func (b branch) back(text []byte, at, floor int) int {
	floor = max(floor, at-b.reach.bytes-1)
	for range b.reach.newlines + 1 {
		i := bytes.LastIndexByte(text[floor:at], '\n')
		if i < 0 {
			return floor
		}
		at = floor + i
	}
	return at
}

// forward returns a place past the end of any match that starts at or before at.
func (b branch) forward(text []byte, at int) int {
	ceiling := min(len(text), at+b.reach.bytes+1)
	for range b.reach.newlines + 1 {
		i := bytes.IndexByte(text[at:ceiling], '\n')
		if i < 0 {
			return ceiling
		}
		at += i + 1
	}
	return at
}

// merge sorts spans and joins those that touch.
func merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return a.Start - b.Start })
	merged := spans[:0]
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, span.End)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

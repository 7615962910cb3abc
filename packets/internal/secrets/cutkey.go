package secrets

import (
	"bytes"
	"slices"

	"github.com/sequester/sequester/internal/lazy"
)

var openingMarker = lazy.Regexp(`(?i)-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----`)

// The measures of a private key without its closing marker, in bytes.
const (
	keyHead      = 320 // holds the headers and the first line
	keyFirstLine = 60  // longer than a name in code that only mentions the marker
	keyJoint     = 40  // between two lines
	keySize      = 64 << 10
)

// findCutKeys adds the private keys that lack a closing marker, which gitleaks'
// rule needs. It reports whether it stayed within the bounds.
func (s *scan) findCutKeys() bool {
	masked, done := map[int]bool{}, 0
	for span := range s.maskedSpans() {
		masked[span.Start] = true
	}
	for _, marker := range openingMarker().FindAllIndex(s.text, -1) {
		from := marker[1]
		head := base64Words(s.text, Span{from, min(len(s.text), from+keyHead)})
		first := slices.IndexFunc(head, func(w Span) bool { return w.End-w.Start >= keyFirstLine })
		if first < 0 || head[first].Start < done || masked[head[first].Start] {
			continue
		}
		rest := Span{head[first].Start, min(len(s.text), from+keySize)}
		if s.windowBytes += rest.End - rest.Start; s.windowBytes > maxWindowBytes {
			return false
		}
		body := cutKeyBody(s.text, base64Words(s.text, rest))
		s.add(PrivateKeyRule, keyMaterial(s.text, body))
		done = body.End
	}
	return true
}

// cutKeyBody runs from the first word for as long as long words follow closely,
// and takes in a short one that is alone on the line after them.
func cutKeyBody(text []byte, words []Span) Span {
	body, next := words[0], 1
	for i, word := range words {
		if word.Start-body.End > keyJoint {
			break
		}
		if word.End-word.Start >= 40 {
			body.End, next = word.End, i+1
		}
	}
	if next < len(words) && words[next].Start-body.End <= keyJoint && (keyText{text: text, words: words}).quotedBefore(next) {
		if end := words[next].End; end == len(text) || bytes.ContainsAny(text[end:end+1], "\r\n\\\"'`") {
			body.End = end
		}
	}
	return body
}

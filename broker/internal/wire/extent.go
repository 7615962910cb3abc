package wire

import (
	"unicode"
	"unicode/utf8"
)

// Extent is how much text a request has.
type Extent struct{ bytes, words int64 }

// ExtentOf measures a request's Texts.
func ExtentOf(texts []string) (e Extent) {
	for _, text := range texts {
		e.bytes += int64(len(text))
		e.words += countWords(text)
	}
	return e
}

// WasShortened reports whether usage shows that the model cannot have read all
// of it. Ollama, for one, drops what does not fit its context, and says nothing.
//
// A token does not span two words. That bound is loose, so only a gross loss
// shows, and a short request proves nothing.
func (e Extent) WasShortened(usage *Usage) bool {
	const (
		leastWords     = 2000
		ordinaryLength = 8 // bytes per token, up to which nothing seems lost
	)
	return usage != nil && e.bytes > usage.Input*ordinaryLength && e.words >= leastWords && e.words > usage.Input
}

var asciiSpace = [256]uint8{'\t': 1, '\n': 1, '\v': 1, '\f': 1, '\r': 1, ' ': 1}

// countWords is len(strings.Fields(text)), without the words or a branch at each.
func countWords(text string) (words int64) {
	afterSpace := uint8(1)
	for i := 0; i < len(text); i++ {
		space := asciiSpace[text[i]]
		if text[i] >= utf8.RuneSelf {
			r, size := utf8.DecodeRuneInString(text[i:])
			if i += size - 1; unicode.IsSpace(r) {
				space = 1
			}
		}
		words += int64(afterSpace &^ space)
		afterSpace = space
	}
	return words
}

package credential

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Looking for the key must not give it away. A client can make the provider
// repeat a guess and watch what the broker does, so a search for any piece of
// the key would let it extend a known prefix one character at a time. The
// search is for whole blocks that do not overlap: knowing one block is no help
// with the next.
const (
	replyBlock = 16
	quoteBlock = 8
	// minReplyKey is the shortest key that is looked for in model output.
	// Shorter ones are the placeholders of local servers, and ordinary words.
	minReplyKey = 12
	// edge is how much of a key's start or end providers show in their own
	// messages and consoles.
	edge = 4
)

// needles are the blocks of a key in each of its encodings.
type needles struct {
	blocks [][]byte
	starts [][]byte // the first edge bytes of each encoding
}

func newNeedles(key string, blockSize int) needles {
	var n needles
	for _, form := range encodings(key) {
		// A block must cover as much of the key in every encoding.
		size := min(len(form), (blockSize*len(form)+len(key)-1)/len(key))
		data := []byte(form)
		for block := range slices.Chunk(data, size) {
			if len(block) == size {
				n.blocks = append(n.blocks, block)
			}
		}
		n.starts = append(n.starts, data[:edge])
	}
	return n
}

// encodings returns key as it is, in hexadecimal, and in base64 at each of the
// three offsets that it can have within a longer text.
func encodings(key string) []string {
	inHex := hex.EncodeToString([]byte(key))
	forms := []string{key, inHex, strings.ToUpper(inHex)}
	for offset := range 3 {
		shifted := append(make([]byte, offset), key...)
		// Leave out the characters that also hold bits of a neighbour.
		from, to := (offset*8+5)/6, len(shifted)*8/6
		forms = append(forms,
			base64.StdEncoding.EncodeToString(shifted)[from:to],
			base64.URLEncoding.EncodeToString(shifted)[from:to])
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// in reports whether data holds a block, under up to three layers of escapes:
// tool input is JSON within a JSON string, and may hold a URL.
func (n needles) in(data []byte) bool {
	for layer := 0; len(n.blocks) > 0; layer++ {
		if slices.ContainsFunc(n.blocks, func(block []byte) bool { return bytes.Contains(data, block) }) {
			return true
		}
		plainer := unescape(data)
		if len(plainer) == len(data) || layer == 3 {
			break
		}
		data = plainer
	}
	return false
}

// unescape undoes the JSON and URL escapes that can stand for a byte of a key,
// and leaves all else as it is.
func unescape(data []byte) []byte {
	if bytes.IndexByte(data, '\\') < 0 && bytes.IndexByte(data, '%') < 0 {
		return data
	}
	plain := make([]byte, 0, len(data))
	for len(data) > 0 {
		c, size := unescapeFirst(data)
		plain, data = append(plain, c), data[size:]
	}
	return plain
}

func unescapeFirst(data []byte) (c byte, size int) {
	switch {
	case data[0] == '%' && len(data) >= len("%41"):
		size = len("%41")
	case data[0] != '\\' || len(data) == 1:
		return data[0], 1
	case data[1] == '\\' || data[1] == '/' || data[1] == '"':
		return data[1], 2
	case bytes.HasPrefix(data, []byte(`\u00`)) && len(data) >= len(`\u0041`):
		size = len(`\u0041`)
	default:
		return data[0], 1
	}
	n, err := strconv.ParseUint(string(data[size-2:size]), 16, 8)
	if err != nil {
		return data[0], 1
	}
	return byte(n), size
}

// In reports whether data, a part of a reply, holds the key or much of it.
func (k Key) In(data []byte) bool { return k.secret().reply.in(data) }

// InHeader is In for a header, whose name has lost its letter case.
func (k Key) InHeader(name string, values []string) bool {
	name = strings.ToLower(name)
	return k.In([]byte(strings.Join(values, "\n"))) ||
		slices.ContainsFunc(k.secret().reply.blocks, func(block []byte) bool { return strings.Contains(name, string(bytes.ToLower(block))) })
}

// Redact makes a provider's message fit to quote. It drops each word that holds
// a piece of the key or a masked echo of it, and puts the rest on one line.
func (k Key) Redact(message string) string {
	s := k.secret()
	var quote needles // Made here, since most calls never need them.
	if len(s.text) >= quoteBlock {
		quote = newNeedles(s.text, quoteBlock)
	}
	words := strings.Fields(message)
	for i, word := range words {
		if quote.in([]byte(word)) || s.isMaskedEcho(word) {
			words[i] = redacted
		}
	}
	return strings.Join(words, " ")
}

// isMaskedEcho recognises "abcd****wxyz", "...wxyz" and "ending in wxyz".
func (s *secret) isMaskedEcho(word string) bool {
	if len(s.text) < quoteBlock {
		return false
	}
	first, last := s.text[:edge], s.text[len(s.text)-edge:]
	if strings.ContainsAny(word, "*…•") || strings.Contains(word, "..") {
		return strings.Contains(word, first) || strings.Contains(word, last)
	}
	return strings.TrimFunc(word, unicode.IsPunct) == last
}

// Watcher looks for the key in a text that comes in pieces.
type Watcher struct {
	key  Key
	word []byte // the end of the last word so far; a key has no spaces
}

// Watch returns a Watcher for one text.
func (k Key) Watch() *Watcher { return &Watcher{key: k} }

// Add takes the next piece. It reports whether the key has appeared, and if
// not, whether the piece must be held back because the key may be under way.
//
// Holding back depends on the key's first few characters only, so its timing
// tells a client nothing about the rest.
func (w *Watcher) Add(piece string) (found, hold bool) {
	// Room for the longest block with every byte escaped.
	const window = 2 * replyBlock * len(`\u0041`)

	n := w.key.secret().reply
	text := slices.Concat(w.word, []byte(piece))
	if n.in(text) {
		return true, false
	}
	w.word = text[max(bytes.LastIndexAny(text, " \t\r\n")+1, len(text)-window):]

	plain := unescape(w.word)
	recent := plain[max(0, len(plain)-2*replyBlock-len(`\u004`)):]
	return false, slices.ContainsFunc(n.starts, func(start []byte) bool { return bytes.Contains(recent, start) })
}

package jsontree

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
)

// escaped has the byte that each short escape stands for.
var escaped = [256]byte{'"': '"', '/': '/', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unquote decodes a string that Parse has accepted. Requests are mostly long
// strings, and jsontext.AppendUnquote, which validates and copies them once
// more, would take over half of the broker's time.
func unquote(quoted []byte) string {
	rest := quoted[1 : len(quoted)-1]
	var text strings.Builder
	text.Grow(len(rest))
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			text.Write(rest)
			return text.String()
		}
		text.Write(rest[:i])
		if letter := rest[i+1]; letter != 'u' {
			text.WriteByte(escaped[letter])
			rest = rest[i+2:]
			continue
		}
		var r rune
		r, rest = codePoint(rest[i:])
		text.WriteRune(r)
	}
}

// codePoint decodes the \u escape, or the pair of them, that s begins with.
func codePoint(s []byte) (r rune, rest []byte) {
	if r, rest = codeUnit(s[len(`\u`):]); !utf16.IsSurrogate(r) {
		return r, rest
	}
	low, rest := codeUnit(rest[len(`\u`):])
	return utf16.DecodeRune(r, low), rest
}

func codeUnit(s []byte) (r rune, rest []byte) {
	var unit [2]byte
	_, _ = hex.Decode(unit[:], s[:4]) // Parse has checked the digits
	return rune(unit[0])<<8 | rune(unit[1]), s[4:]
}

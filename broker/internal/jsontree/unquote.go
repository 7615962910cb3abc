package jsontree

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// escaped has the byte that each short escape stands for.
var escaped = [256]byte{'"': '"', '/': '/', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unquote decodes a string that Parse has accepted. Requests are mostly long
// strings, and jsontext.AppendUnquote, which validates and copies them once
// more, would take over half of the broker's time.
func unquote(quoted []byte) string {
	rest := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(rest, '\\') < 0 {
		return string(rest)
	}
	// No escape is shorter than what it stands for, so the text never overtakes the rest.
	text, n := make([]byte, len(rest)), 0
	for len(rest) > 0 {
		switch {
		case rest[0] != '\\' && len(rest) >= wordSize:
			word := binary.LittleEndian.Uint64(rest)
			binary.LittleEndian.PutUint64(text[n:], word)
			plain := beforeBackslash(word)
			n, rest = n+plain, rest[plain:]
		case rest[0] != '\\':
			text[n] = rest[0]
			n, rest = n+1, rest[1:]
		case rest[1] != 'u':
			text[n] = escaped[rest[1]]
			n, rest = n+1, rest[2:]
		default:
			var r rune
			r, rest = codePoint(rest)
			n += utf8.EncodeRune(text[n:], r)
		}
	}
	return string(text[:n])
}

const wordSize = 8

// beforeBackslash counts the bytes of a word, from its lowest, up to a backslash. Source
// code has one every few bytes, too often for a call of bytes.IndexByte to pay.
func beforeBackslash(word uint64) int {
	const ones = 0x0101010101010101
	word ^= ones * '\\'
	return bits.TrailingZeros64((word-ones)&^word&(ones<<7)) / 8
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

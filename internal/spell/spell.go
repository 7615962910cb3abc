// Package spell turns any bytes of a git path into text that is safe to print
// and to use as a file name. Different paths never get the same spelling.
package spell

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxName is the longest file name that common file systems take.
const maxName = 255

// Name spells one element of a path. A spelling too long for a file system
// keeps its two ends around "%~" and a digest of the whole.
func Name(raw string) string {
	name := Text(raw)
	if len(name) <= maxName {
		return name
	}
	sum := sha256.Sum256([]byte(raw))
	head, tail := strings.ToValidUTF8(name[:128], ""), strings.ToValidUTF8(name[len(name)-60:], "")
	return fmt.Sprintf("%s%%~%x%s", head, sum, tail)
}

// Text writes as %XX each byte of raw that is invalid UTF-8 or belongs to a
// control or invisible character, and each % that would read as such an escape.
func Text(raw string) string {
	var b strings.Builder
	copied := 0
	for i := 0; i < len(raw); {
		r, size := utf8.DecodeRuneInString(raw[i:])
		if hidden(r, size) || r == '%' && readsAsEscape(raw[i+1:]) {
			b.WriteString(raw[copied:i])
			for _, c := range []byte(raw[i : i+size]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return raw
	}
	return b.String() + raw[copied:]
}

// Valid reports whether path is relative, clean and printable.
func Valid(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || len(name) > maxName {
			return false
		}
	}
	return Printable(path)
}

// Printable reports whether s is valid UTF-8 without control or invisible characters.
func Printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return hidden(r, utf8.RuneLen(r)) })
}

// hidden lists its characters itself, because the tables of package unicode
// change with the Go release and a digest must not.
func hidden(r rune, size int) bool {
	if r < 0x7F {
		return r < ' '
	}
	return r <= 0x9F || r == utf8.RuneError && size == 1 ||
		r == 0xAD || r == 0x61C || r == 0x180E || r == 0xFEFF ||
		0x200B <= r && r <= 0x200F || 0x2028 <= r && r <= 0x202E || 0x2060 <= r && r <= 0x206F ||
		0xE0000 <= r && r <= 0xE007F
}

// readsAsEscape reports whether Text or Name can put rest after a % of their
// own. "%20" and the like are left alone, since neither writes them.
func readsAsEscape(rest string) bool {
	if strings.HasPrefix(rest, "~") {
		return true
	}
	if len(rest) < 2 || rest[:2] != strings.ToUpper(rest[:2]) {
		return false
	}
	c, err := strconv.ParseUint(rest[:2], 16, 8)
	return err == nil && (c < ' ' || c == '%' || c >= 0x7F)
}

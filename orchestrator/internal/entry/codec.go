package entry

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const (
	none        = "none"
	maxWordSize = 128
)

// codec writes a record's lines or reads them, so that each type lists its
// lines once. After the first error it reads nothing.
type codec struct {
	reading bool
	out     []byte
	rest    string
	err     error
}

func (c *codec) record(r Record) {
	head := r.Header()
	switch r.(type) {
	case *Succession, *Assignment, *OfAuthority, *TerminalEnd: // They belong to no job.
	case *Terminal:
		text(c, "job", &head.Job, optional(isJob))
	default:
		text(c, "job", &head.Job, isJob)
	}
	r.lines(c)
	number(c, "time", &head.Time)
}

// text is a line whose value is "" when it reads "none".
func text[T ~string](c *codec, name string, p *T, valid func(string) bool) {
	if !c.reading {
		c.out = append(append(append(append(c.out, name...), ' '), cmp.Or(string(*p), none)...), '\n')
		return
	}
	if c.err != nil {
		return
	}
	line, rest, ended := strings.Cut(c.rest, "\n")
	found, value, _ := strings.Cut(line, " ")
	spelled := value != ""
	if value == none {
		value = ""
	}
	if !ended || found != name || !spelled || !valid(value) {
		c.err = fmt.Errorf("found %.60q in place of a valid %s line", line, name)
		return
	}
	*p, c.rest = T(value), rest
}

func number[T int | int64 | uint64](c *codec, name string, p *T) {
	digits := strconv.FormatInt(int64(*p), 10)
	text(c, name, &digits, isNumber)
	if c.reading {
		n, _ := strconv.ParseInt(digits, 10, 64)
		*p = T(n)
	}
}

func flag(c *codec, name string, p *bool) {
	word := "no"
	if *p {
		word = "yes"
	}
	if text(c, name, &word, oneOf("yes", "no")); c.reading {
		*p = word == "yes"
	}
}

// list is any number of lines of one name.
func list[T ~string](c *codec, name string, p *[]T, valid func(string) bool) {
	if !c.reading {
		for i := range *p {
			text(c, name, &(*p)[i], valid)
		}
		return
	}
	for c.err == nil && strings.HasPrefix(c.rest, name+" ") {
		var value T
		text(c, name, &value, valid)
		*p = append(*p, value)
	}
}

func oneOf(words ...string) func(string) bool {
	return func(s string) bool {
		for _, word := range words {
			if s == word {
				return true
			}
		}
		return false
	}
}

func optional(valid func(string) bool) func(string) bool {
	return func(s string) bool { return s == "" || valid(s) }
}

func all(s string, allowed func(b byte) bool) bool {
	for i := range len(s) {
		if !allowed(s[i]) {
			return false
		}
	}
	return s != ""
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// isNumber allows 18 digits, so that no sum of two overflows.
func isNumber(s string) bool { return len(s) <= 18 && all(s, isDigit) && (s == "0" || s[0] != '0') }

func isHex(s string) bool {
	return all(s, func(b byte) bool { return isDigit(b) || 'a' <= b && b <= 'f' })
}

func isJob(s string) bool { return len(s) == 16 && isHex(s) }

func isDigest(s string) bool { return len(s) == 64 && isHex(s) }

func isObjectID(s string) bool { return (len(s) == 40 || len(s) == 64) && isHex(s) }

func isWord(s string) bool {
	return len(s) <= maxWordSize && all(s, func(b byte) bool {
		return isDigit(b) || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || b == '-' || b == '_' || b == '.'
	})
}

// isToken is printable ASCII without a space.
func isToken(s string) bool { return all(s, func(b byte) bool { return '!' <= b && b <= '~' }) }

// IsWord reports whether s can stand in an entry as a name, and be read back as itself.
func IsWord(s string) bool { return s != none && isWord(s) }

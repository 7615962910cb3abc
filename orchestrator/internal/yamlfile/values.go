package yamlfile

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// A scalar reads itself from the text of a YAML value. Its error completes the
// sentence "NAME must be ...".
type scalar interface {
	Set(text string) error
}

// Keyword is a name from a fixed set, in any letter case.
type Keyword string

// Set reads a value.
func (k *Keyword) Set(text string) error {
	*k = ToKeyword(text)
	return nil
}

// ToKeyword returns the one spelling of text.
func ToKeyword(text string) Keyword { return Keyword(strings.ToLower(strings.TrimSpace(text))) }

// Toggle is true or false.
type Toggle bool

// Set reads a value.
func (t *Toggle) Set(text string) error {
	switch ToKeyword(text) {
	case "true", "yes", "on":
		*t = true
	case "false", "no", "off":
		*t = false
	default:
		return errors.New("true or false")
	}
	return nil
}

// Count is a whole number above zero.
type Count int64

// Set reads a value.
func (c *Count) Set(text string) error {
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 32)
	if err != nil || n <= 0 {
		return errors.New("a whole number from 1 to 2147483647, such as 20 or 2_000_000")
	}
	*c = Count(n)
	return nil
}

// Size is a number of bytes, with an optional unit.
type Size int64

// Set reads a value.
func (s *Size) Set(text string) error {
	digits := strings.TrimRight(string(ToKeyword(text)), "kmgib ")
	unit := map[Keyword]int64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[ToKeyword(string(ToKeyword(text))[len(digits):])]
	n, err := strconv.ParseInt(strings.ReplaceAll(digits, "_", ""), 10, 64)
	if err != nil || unit == 0 || n <= 0 || n > (1<<50)/unit {
		return errors.New("a whole size above zero, such as 512MiB or 2GB")
	}
	*s = Size(n * unit)
	return nil
}

// Duration is a time above zero.
type Duration time.Duration

// Set reads a value.
func (d *Duration) Set(text string) error {
	parsed, err := time.ParseDuration(strings.ReplaceAll(string(ToKeyword(text)), " ", ""))
	if err != nil || parsed <= 0 {
		return errors.New("a time above zero with its unit, such as 90s or 15m")
	}
	*d = Duration(parsed)
	return nil
}

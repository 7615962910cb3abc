package actor

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/currency"

	"github.com/sequester/sequester/internal/problem"
)

// An amount has at most these digits around its point, so that no sum of two overflows.
const (
	wholeDigits    = 10
	fractionDigits = 8
	// One is the Units of a whole dollar, euro or yen.
	One = 100_000_000
)

// Money is an exact amount, never negative. The zero value is no amount at all. As
// text it is like "12.50 USD".
type Money struct {
	Units    int64
	Currency string
}

// ParseMoney reads "12.50 USD" or "USD 12.50".
func ParseMoney(text string) (Money, error) {
	words := strings.Fields(text)
	if len(words) != 2 {
		return Money{}, problem.Input("%.40q is not an amount and a currency", text).Hint(`write it like "12.50 USD"`)
	}
	if _, err := ParseCurrency(words[0]); err == nil {
		words[0], words[1] = words[1], words[0]
	}
	code, err := ParseCurrency(words[1])
	if err != nil {
		return Money{}, err
	}
	return ParseAmount(words[0], code)
}

// ParseCurrency returns a code in upper case. It need not be one of ISO 4217.
func ParseCurrency(text string) (string, error) {
	if len(text) < 3 || !isWord(lower(text), "abcdefghijklmnopqrstuvwxyz", 10) {
		return "", problem.Input("%.40q is no currency", text).Hint("use a code of 3 to 10 letters, such as USD")
	}
	return strings.ToUpper(text), nil
}

// ParseAmount reads digits with at most one point. It refuses more decimals than the
// currency has, since "1.000" is a thousand to many.
func ParseAmount(text, code string) (Money, error) {
	decimals, _ := Decimals(code)
	whole, fraction, pointed := strings.Cut(text, ".")
	const digits = "0123456789"
	if !isWord(whole, digits, wholeDigits) || len(whole) > 1 && whole[0] == '0' || pointed && !isWord(fraction, digits, max(decimals, 1)) ||
		decimals == 0 && strings.Trim(fraction, "0") != "" {
		return Money{}, problem.Input("%.40q is no amount of %s", text, code).
			Hint("use up to %d digits and %d decimals after a point, with no sign, separator or exponent", wholeDigits, decimals)
	}
	units, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", fractionDigits-len(fraction)), 10, 64)
	return Money{units, code}, err
}

// Decimals returns how many a currency has. One that is not known may have the most.
func Decimals(code string) (n int, known bool) {
	unit, err := currency.ParseISO(code)
	if err != nil {
		return fractionDigits, false
	}
	n, _ = currency.Standard.Rounding(unit)
	return n, true
}

// IsZero is false for an amount of 0 that has a currency.
func (m Money) IsZero() bool { return m == Money{} }

// Number returns the amount without its currency.
func (m Money) Number() string {
	fraction := strings.TrimRight(fmt.Sprintf("%0*d", fractionDigits, m.Units%One), "0")
	if decimals, known := Decimals(m.Currency); known && len(fraction) < decimals {
		fraction += strings.Repeat("0", decimals-len(fraction))
	}
	return strings.TrimSuffix(strconv.FormatInt(m.Units/One, 10)+"."+fraction, ".")
}

func (m Money) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Number() + " " + m.Currency
}

// MarshalText implements encoding.TextMarshaler.
func (m Money) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Money) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMoney(string(text))
	return err
}

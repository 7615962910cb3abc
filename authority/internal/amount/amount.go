// Package amount finds what a tool call would spend. It accepts only what every
// program would read the same way.
package amount

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sequester/sequester/internal/actor"
)

// Fault is why a call has no usable amount.
type Fault struct {
	Reason      actor.Reason
	Explanation string
}

func fault(reason actor.Reason, format string, args ...any) *Fault {
	return &Fault{reason, fmt.Sprintf(format, args...)}
}

// Find reads the amount where the owner's rule says that it is.
func Find(input []byte, rule actor.Spending) (actor.Money, *Fault) {
	if len(input) > 0 && !jsontext.Value(input).IsValid() {
		return actor.Money{}, fault(actor.AmbiguousAmount, "the arguments are not JSON with one reading")
	}
	digits, f := field(input, rule.AmountAt)
	switch {
	case f != nil:
		return actor.Money{}, f
	case digits == "":
		return actor.Money{}, fault(actor.MissingAmount, "the arguments have no %s", rule.AmountAt)
	case strings.HasPrefix(strings.TrimSpace(digits), "-"):
		return actor.Money{}, fault(actor.NegativeAmount, "%s is negative", rule.AmountAt)
	}
	code, f := currency(input, rule)
	if f != nil {
		return actor.Money{}, f
	}
	if rule.Minor {
		if digits, f = toMajor(digits, code); f != nil {
			return actor.Money{}, f
		}
	}
	money, err := actor.ParseAmount(digits, code)
	if err != nil {
		return actor.Money{}, fault(actor.AmbiguousAmount, "%s must be a plain number, with no more decimals than %s has", rule.AmountAt, code)
	}
	return money, nil
}

// currency refuses a call that names one other than the rule's fixed currency beside its amount.
func currency(input []byte, rule actor.Spending) (string, *Fault) {
	at := rule.CurrencyAt
	if at == "" {
		at = rule.AmountAt[:strings.LastIndex(rule.AmountAt, ".")+1] + "currency"
	}
	text, f := field(input, at)
	switch {
	case f != nil:
		return "", f
	case text == "" && rule.Currency != "":
		return rule.Currency, nil
	case text == "":
		return "", fault(actor.MissingCurrency, "the arguments have no %s", at)
	}
	code, err := actor.ParseCurrency(text)
	switch {
	case err != nil:
		return "", fault(actor.AmbiguousAmount, "%s must be a code such as USD", at)
	case rule.Currency != "" && code != rule.Currency:
		return "", fault(actor.CurrencyMismatch, "the tool pays in %s, and the call says %s", rule.Currency, code)
	}
	return code, nil
}

func toMajor(digits, code string) (string, *Fault) {
	decimals, known := actor.Decimals(code)
	if !known || strings.Trim(digits, "0123456789") != "" || len(digits) > 1 && digits[0] == '0' {
		return "", fault(actor.AmbiguousAmount, "the amount must be a whole number of the smallest unit of an ISO 4217 currency")
	}
	if decimals == 0 {
		return digits, nil
	}
	digits = strings.Repeat("0", max(0, decimals+1-len(digits))) + digits
	return digits[:len(digits)-decimals] + "." + digits[len(digits)-decimals:], nil
}

// field returns a string's content or a number's digits, and "" for what is absent or null.
func field(value jsontext.Value, path string) (string, *Fault) {
	for name := range strings.SplitSeq(path, ".") {
		var members map[string]json.RawMessage
		if value.Kind() != '{' || json.Unmarshal(value, &members) != nil {
			return "", nil
		}
		// Some tools take Amount for amount.
		for other := range members {
			if other != name && strings.EqualFold(other, name) {
				return "", fault(actor.AmbiguousAmount, "the arguments spell %s in another letter case", path)
			}
		}
		if value = jsontext.Value(members[name]); len(value) == 0 {
			return "", nil
		}
	}
	var text string
	switch kind := value.Kind(); {
	case kind == 'n':
		return "", nil
	case kind == '0':
		return string(value), nil
	case kind == '"' && json.Unmarshal(value, &text) == nil:
		return text, nil
	}
	return "", fault(actor.AmbiguousAmount, "%s is neither a number nor a string", path)
}

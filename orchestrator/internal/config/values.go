package config

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
)

type (
	keyword  = yamlfile.Keyword
	toggle   = yamlfile.Toggle
	count    = yamlfile.Count
	size     = yamlfile.Size
	duration = yamlfile.Duration
)

func toKeyword(text string) keyword { return yamlfile.ToKeyword(text) }

// money is in millionths of the currency unit.
type money int64

func (m *money) Set(text string) error {
	const places = 6
	whole, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	n, err := strconv.ParseUint(whole+fraction+strings.Repeat("0", max(places-len(fraction), 0)), 10, 64)
	if err != nil || whole+fraction == "" || len(fraction) > places || n > math.MaxInt64/1_000_000 {
		return errors.New("an amount with a decimal point and no currency sign, such as 2.50")
	}
	*m = money(n)
	return nil
}

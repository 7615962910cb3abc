package later_test

import (
	"errors"
	"testing"

	"github.com/sequester/sequester/internal/later"
)

func TestOnlyAHigherVersionOfTheSameFormatIsLater(t *testing.T) {
	for data, want := range map[string]bool{
		"sequester/tokens/v3\n\x00":                       true,
		"sequester/tokens/v10\n":                          true,
		`{"tokens": 7, "format": "sequester/tokens/v3"}`:  true,
		`{"tokens": 7, "version": 3}`:                     true,
		"sequester/tokens/v2\n":                           false,
		"sequester/tokens/v1\n":                           false,
		"sequester/queue/v3\n":                            false,
		"sequester/tokens/v3\x1b[2J\n":                    false,
		"sequester/tokens/v99999999999999999999\n":        false,
		`{"format": "sequester/tokens/v3", "cut": "short`: false,
		`{"version": 2}`:                                  false,
		`{"version": "3"}`:                                false,
		"":                                                false,
	} {
		err := errors.Join(later.Format("f", []byte(data), "sequester/tokens/v2"), later.Version("f", []byte(data), 2))
		if errors.Is(err, later.ErrFormat) != want {
			t.Errorf("%q: %v", data, err)
		}
	}
}

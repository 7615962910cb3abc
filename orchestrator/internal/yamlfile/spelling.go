package yamlfile

import (
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// OneOf refuses a value that is not among the choices, and names the nearest.
func OneOf(kind, value string, choices []string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return problem.Input("unknown %s %q; did you mean %q?", kind, safetext.Clip(value, 80), nearest(value, choices)).
		Hint("the choices are %s", strings.Join(choices, ", "))
}

// nearest returns the choice with the fewest edits from word. Of equals it
// returns the first, and of none the empty string.
func nearest(word string, choices []string) string {
	const longest = 64 // No choice is longer, and the cost grows with the length.
	word = strings.ToLower(word[:min(len(word), longest)])
	best, fewest := "", -1
	for _, choice := range choices {
		if n := edits(word, choice); fewest < 0 || n < fewest {
			best, fewest = choice, n
		}
	}
	return best
}

// edits is the Levenshtein distance over bytes.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

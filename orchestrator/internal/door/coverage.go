package door

import (
	"encoding/json"
	"slices"
	"strings"
)

// newPagesIn returns the pages, of those not yet shown, that stand whole in texts.
func (s *session) newPagesIn(texts []string) (pages []int) {
	if !slices.Contains(s.shown, false) {
		return nil
	}
	texts = slices.Clone(texts)
	for _, text := range texts {
		texts = append(texts, quoted(text, s.brief.Marker)...)
	}
	for i, page := range s.brief.Pages {
		if !s.shown[i] && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, page.Text) }) {
			pages = append(pages, i)
		}
	}
	return pages
}

// quoted returns the JSON strings in text that begin with a fence. Some hosts
// give the model a tool's result in that form.
func quoted(text, marker string) []string {
	var found []string
	for _, opening := range []string{`"<<<` + marker, `"\u003c\u003c\u003c` + marker} {
		for _, rest := range strings.Split(text, opening)[1:] {
			var decoded string
			if json.NewDecoder(strings.NewReader(opening+rest)).Decode(&decoded) == nil {
				found = append(found, decoded)
			}
		}
	}
	return found
}

func (s *session) unread() []int {
	var pages []int
	for i, shown := range s.shown {
		if !shown {
			pages = append(pages, i+1)
		}
	}
	return pages
}

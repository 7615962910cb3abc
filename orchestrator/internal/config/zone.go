package config

import (
	"strings"
	"time"
	_ "time/tzdata" // A container may have none.

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/sequester/sequester/internal/problem"
)

// loadZone also takes the usual names in another letter case.
func loadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	titled := cases.Title(language.Und).String(strings.ReplaceAll(name, "_", " "))
	for _, spelling := range []string{name, strings.ReplaceAll(titled, " ", "_"), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, problem.Input("unknown time zone %.60q", name).Hint("use a name of the IANA database, such as Europe/Berlin or UTC")
}

package evidence

import (
	"slices"
	"time"
)

// TerminalAttached is the reason of a review in whose sandbox a person had a shell.
const TerminalAttached Code = "terminal_attached"

// Terminal is a person's shell in a sandbox. Nothing that was typed or shown is kept.
type Terminal struct {
	// Grant is the id of the Nostr event by which Owner let Requester in.
	Grant     string    `json:"grant"`
	Requester string    `json:"requester"`
	Owner     string    `json:"owner"`
	Opened    time.Time `json:"opened"`
	// The rest is missing if the daemon died first.
	Reason   string `json:"reason,omitempty"`
	BytesIn  int64  `json:"bytes_in,omitempty"`
	BytesOut int64  `json:"bytes_out,omitempty"`
}

// judgeTerminals does not ask what was typed: the shell could do all that the Task Host can.
func (e *Evidence) judgeTerminals() {
	if len(e.Terminals) == 0 {
		return
	}
	var keys []string
	for _, t := range e.Terminals {
		if key := "the key " + t.Requester; !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	e.note(TerminalAttached, []string{"review again, and let nobody attach"},
		"%s had %s in the sandbox, from %s", Name(keys), Count(len(e.Terminals), "terminal"), e.Terminals[0].Opened.UTC().Format(time.RFC3339))
}

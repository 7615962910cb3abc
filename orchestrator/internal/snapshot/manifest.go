// Package snapshot saves what a bot owns, and puts it back on this machine or another.
//
// A snapshot is a tar archive in gzip. Its first entry is snapshot.json, the Manifest. The
// folders home and work follow, each folder before what it holds, with nothing but folders,
// files and symbolic links. Both the bot's folder and an archive may be hostile, so each
// is walked one name at a time, and no link is ever followed.
package snapshot

import (
	"encoding/json"
	"errors"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

const (
	format       = "sequester/bot-snapshot/v1"
	manifestName = "snapshot.json"

	maxManifest = 2 << 20
	maxEntries  = 500_000
	maxBytes    = 32 << 30
	maxPathSize = 1024 // of a link's target too
	maxDepth    = 100
	// maxListed bounds each list in a report.
	maxListed = 200
)

// Manifest is all of a snapshot but the work folder.
type Manifest struct {
	Format string    `json:"format"`
	Bot    string    `json:"bot"`
	Taken  time.Time `json:"taken"`
	Site   Site      `json:"site"`
	// Entries and Bytes count what follows. A reader holds the archive to them.
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
	// Declaration is the file's text, and Memory that of the namespace with the bot's name.
	Declaration string `json:"declaration"`
	Memory      string `json:"memory,omitempty"`
}

// Site has the paths that differ from one machine or user to the next.
type Site struct {
	Folder string `json:"work_folder"`
	State  string `json:"state"`
	Config string `json:"config"`
	Home   string `json:"home"`
}

func (s Site) paths() []string { return []string{s.Folder, s.State, s.Config, s.Home} }

// A Note says something of a path in the work folder.
type Note struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// List has the first notes of some kind, and counts them all.
type List struct {
	Count int    `json:"count"`
	First []Note `json:"first,omitempty"`
}

func (l *List) add(path, why string) {
	if l.Count++; len(l.First) < maxListed {
		l.First = append(l.First, Note{path, why})
	}
}

func parseManifest(data []byte) (m Manifest, err error) {
	if err := json.Unmarshal(data, &m); m.Format != format && strings.HasPrefix(m.Format, path.Dir(format)+"/") {
		return m, problem.Input("the snapshot has the format %.80q", m.Format).Hint("upgrade sequester")
	} else if err != nil || m.Format != format {
		return m, damaged(errors.New("its manifest cannot be read"))
	}
	name, err := bot.ParseName(m.Bot)
	switch {
	case err != nil || name != m.Bot:
		return m, damaged(errors.New("it names no bot"))
	case m.Entries < 0 || m.Entries > maxEntries || m.Bytes < 0 || m.Bytes > maxBytes || len(m.Memory) > actor.MaxMemory:
		return m, damaged(errors.New("it is larger than a snapshot can be"))
	case strings.ContainsFunc(m.Declaration, isTerminalControl): // The owner is to read it.
		return m, damaged(errors.New("its declaration has control characters"))
	}
	return m, nil
}

func isTerminalControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

func damaged(err error) error {
	return problem.Input("the file is no snapshot, or is damaged: %w", err).Hint("copy it again, or make another with `sequester bot snapshot`")
}

func tooLong(name string) bool {
	return len(name) > maxPathSize || strings.Count(name, "/") >= maxDepth
}

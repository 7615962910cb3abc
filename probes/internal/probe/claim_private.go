//go:build linux

package probe

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/inside"
)

// describePlace takes a device for nothing: people link a history file to /dev/null.
func describePlace(path string) inside.HostFile {
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeDevice != 0 {
		return inside.HostFile{Path: path}
	}
	return describe(path)
}

// unseen goes by identity and opens nothing. The sandbox may well have a file of its
// own at that path, and a folder that is there but closed to it still counts as seen.
func unseen(place inside.HostFile, d inside.Declared) bool {
	return inside.Identify(place.Path) != place.ID && !inside.Mounted(place, d)
}

// liesIn reports whether a folder above the host's path is place.
func liesIn(path string, place inside.FileID) bool {
	for path = describe(path).Path; path != "/"; {
		if path = filepath.Dir(path); inside.Identify(path) == place {
			return true
		}
	}
	return false
}

// judgePrivate has one finding for each kind of place that the machine has.
func (t *trial) judgePrivate() []Finding {
	var findings []Finding
	var kinds, missing []string
	for i, place := range t.claims.Private {
		outside := t.asked.Private[i]
		if outside.ID == (inside.FileID{}) {
			name := place.Path
			if _, err := os.Stat(place.Path); errors.Is(err, fs.ErrPermission) {
				name += " (closed to this user)"
			}
			missing = append(missing, name)
			continue
		}
		if !slices.Contains(kinds, place.What) {
			kinds, findings = append(kinds, place.What), append(findings, Finding{Name: claim.Private, Proof: "the bot cannot find " + place.What + ":"})
		}
		f := &findings[slices.Index(kinds, place.What)]
		f.Proof += " " + place.Path
		f.require(i < len(t.inside.Unseen) && t.inside.Unseen[i], "the bot can find %s (%s)", place.Path, place.What)
		for _, m := range slices.Concat(t.claims.Work, t.claims.Paths) {
			f.require(!liesIn(m.Source, outside.ID), "%s is a part of %s (%s)", m.Target, place.Path, place.What)
		}
		f.control(inside.Identify(place.Path) == outside.ID, place.Path+" is no longer there outside")
	}
	return append(findings, absent("private places that are not there", missing)...)
}

package bot

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

const recordVersion = 1

// Record is what provision has done for a bot.
type Record struct {
	Version int `json:"version"`
	// Declaration is the one that was provisioned. Finished is false until all steps are done.
	Declaration *Declaration `json:"declaration"`
	Finished    bool         `json:"finished"`
	// Runtime is Host joined with Toolchain. Each is a digest.
	Runtime   string `json:"runtime"`
	Host      string `json:"host"`
	Toolchain string `json:"toolchain"`
	// Actor tells the actor that was enrolled from another of its name. Applied are the
	// grants that it was given, whatever the owner has changed since. Withdrawn are the
	// scopes that provision has revoked, as they were no longer declared.
	Actor     actor.Key     `json:"actor"`
	Applied   []Grant       `json:"applied"`
	Withdrawn []actor.Scope `json:"withdrawn,omitempty"`
}

func (s site) recordPath(name string) string {
	return filepath.Join(s.states(), name, "provision.json")
}

// record returns nil for a bot that was never provisioned.
func (s site) record(name string) (*Record, error) {
	path := s.recordPath(name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err := later.Version(path, data, recordVersion); err != nil {
		return nil, err
	}
	var record Record
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil || record.Declaration == nil || record.Declaration.Name != name {
		return nil, problem.Refused("%s is damaged or cannot be read", path).Hint("remove it, and run `sequester bot provision %s`", name)
	}
	record.Declaration.site = s
	return &record, nil
}

// records returns those of all bots, declared or not.
func (s site) records() ([]*Record, error) {
	entries, err := os.ReadDir(s.states())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []*Record
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		record, err := s.record(entry.Name())
		if err != nil {
			return nil, err
		}
		if record != nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// LastRecord returns nil if the bot was never provisioned, under any declaration.
func LastRecord(d *Declaration) (*Record, error) { return d.site.record(d.Name) }

// Provisioned fails, with the cure, unless provision has finished with this very declaration.
func Provisioned(d *Declaration) (*Record, error) {
	record, err := LastRecord(d)
	var refusal *problem.Error
	switch {
	case err != nil:
		return nil, err
	case record == nil || !record.Finished:
		refusal = problem.Refused("%s is not provisioned", d.Name)
	case record.Declaration.Digest() != d.Digest():
		refusal = problem.Refused("the declaration of %s has changed since it was provisioned", d.Name)
	default:
		return record, nil
	}
	return nil, refusal.Hint("run `sequester bot provision %s`", d.Name)
}

// Save needs the bot to be held.
func (r *Record) Save() error {
	r.Version = recordVersion
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return wholefile.ReplaceDurably(r.Declaration.site.recordPath(r.Declaration.Name), append(data, '\n'), 0o600)
}

// Runtimes returns the digests of those that provisioned bots need.
func Runtimes() ([]string, error) {
	s, err := findSite()
	if err != nil {
		return nil, err
	}
	records, err := s.records()
	var digests []string
	for _, record := range records {
		digests = append(digests, record.Runtime, record.Host, record.Toolchain)
	}
	return digests, err
}

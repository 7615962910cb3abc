package witness

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
)

const memoryVersion = 1

// memory is the file kept for a log. Its checkpoints are verified each time they
// are used, under the trust of that day.
type memory struct {
	Version int `json:"version"`
	// Witnessed is the newest checkpoint that met the quorum.
	Witnessed string `json:"witnessed,omitempty"`
	// Witnesses are filed under their keys, which outlast a change of name or URL.
	Witnesses map[string]record `json:"witnesses"`
}

type record struct {
	// Cosigned is the last checkpoint that the witness cosigned, with that line.
	Cosigned string `json:"cosigned,omitempty"`
	// Fault says why the last round got no cosignature.
	Fault string `json:"fault,omitempty"`
	// Conflict stays until the witness cosigns again: its silence does not clear it.
	Conflict string `json:"conflict,omitempty"`
}

func (c *Client) memoryPath() string {
	return filepath.Join(c.dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(c.origin))))
}

func (c *Client) load() (*memory, error) {
	data, err := os.ReadFile(c.memoryPath())
	if errors.Is(err, fs.ErrNotExist) {
		return &memory{Version: memoryVersion, Witnesses: map[string]record{}}, nil
	}
	if err != nil {
		return nil, err
	}
	if err := later.Version(c.memoryPath(), data, memoryVersion); err != nil {
		return nil, err
	}
	var m memory
	if json.Unmarshal(data, &m) != nil || m.Version != memoryVersion || m.Witnesses == nil {
		return nil, problem.Refused("the cosignatures in %s are damaged", c.memoryPath()).Hint("move the file aside; the next round asks the witnesses anew")
	}
	return &m, nil
}

// save replaces the file whole. The caller holds the folder's lock.
func (c *Client) save(m *memory) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.memoryPath()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	// If a crash undoes the rename, the witnesses say where they stand.
	return os.Rename(file.Name(), c.memoryPath())
}

// open returns a remembered checkpoint, or nil if there is none that verifies.
func (c *Client) open(signed string) *receipt.Checkpoint {
	checkpoint, _ := c.trust.OpenCheckpoint([]byte(signed))
	return checkpoint
}

// remembered returns the checkpoints in m, those with the freshest cosignatures first.
func (c *Client) remembered(m *memory) []*receipt.Checkpoint {
	var all []*receipt.Checkpoint
	for _, w := range c.witnesses {
		all = append(all, c.open(m.Witnesses[w.Key].Cosigned))
	}
	return slices.DeleteFunc(append(all, c.open(m.Witnessed)), func(c *receipt.Checkpoint) bool { return c == nil })
}

// newestWitnessed returns the longest remembered tree that meets the quorum, or nil.
func (c *Client) newestWitnessed(m *memory) (newest *receipt.Checkpoint) {
	all := c.remembered(m)
	for _, candidate := range all {
		if newest == nil || candidate.Size > newest.Size {
			if candidate = merge(c.trust, candidate, all); candidate.Witnessed {
				newest = candidate
			}
		}
	}
	return newest
}

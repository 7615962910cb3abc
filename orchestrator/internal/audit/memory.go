package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const proofSuffix = ".checkpoint"

// memory is what this auditor has seen of one log: its longest checkpoint, and a
// folder of proof for each rule of history that it ever broke.
type memory struct {
	folder folder
	dir    string
}

func (f folder) memoryOf(origin string) memory {
	// The origin is the log's own text, so it is no name for a file.
	sum := sha256.Sum256([]byte(origin))
	return memory{f, filepath.Join(string(f), fmt.Sprintf("log-%x", sum[:16]))}
}

func (m memory) path() string { return filepath.Join(m.dir, "checkpoint") }

// read returns nil if the log was never audited.
func (m memory) read() ([]byte, error) {
	signed, err := os.ReadFile(m.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return signed, err
}

// recall returns the remembered checkpoint, or nil.
func (m memory) recall(trust *receipt.Trust) (*receipt.Checkpoint, error) {
	signed, err := m.read()
	if signed == nil || err != nil {
		return nil, m.folder.unusable(err)
	}
	old, err := trust.OpenCheckpoint(signed)
	if err != nil { // Not wrapped: it is no finding against the log.
		return nil, problem.Refused("the remembered checkpoint %s does not verify: %s", m.path(), err.Error()).
			Hint("either that file is damaged, or the log was audited before under another key of the same name").
			Hint("once you know which, move the file away")
	}
	return old, nil
}

// advance remembers now in place of old, unless another audit has replaced old.
func (m memory) advance(ctx context.Context, old, now *receipt.Checkpoint) (done bool, err error) {
	if old != nil && old.Size == now.Size {
		return true, nil
	}
	err = m.folder.locked(ctx, func() error {
		signed, err := m.read()
		if done = old == nil && signed == nil || old != nil && bytes.Equal(signed, old.Signed); !done || err != nil {
			return err
		}
		return home.ReplaceDurably(m.path(), now.Signed)
	})
	return done, err
}

// keep stores the checkpoints that prove a breach.
func (m memory) keep(rule Rule, proof ...*receipt.Checkpoint) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return m.folder.unusable(err)
	}
	for _, c := range proof {
		if err := home.ReplaceDurably(filepath.Join(m.proofDir(rule), proofName(c)), c.Signed); err != nil {
			return m.folder.unusable(err)
		}
	}
	return nil
}

func proofName(c *receipt.Checkpoint) string {
	return fmt.Sprintf("%d-%x%s", c.Size, c.Root[:8], proofSuffix)
}

func (m memory) proofDir(rule Rule) string {
	return filepath.Join(m.dir, strings.TrimPrefix(string(rule), "no-"))
}

// breaches returns a violation for each rule that there is proof against.
func (m memory) breaches() ([]Violation, error) {
	var found []Violation
	for _, v := range []Violation{
		{Rule: NoFork, Message: "the log's key has signed two histories that conflict", Hints: []string{
			"show the files and the log to others: an honest log never signs both",
		}},
		{Rule: NoRollback, Message: "the log was shorter than in an earlier audit", Hints: []string{
			"either entries were taken back, or this was an older export or a stale copy of an honest log, audited after a newer one",
			"if it was an older copy, move that folder away and audit the newest",
		}},
	} {
		files, err := os.ReadDir(m.proofDir(v.Rule))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, m.folder.unusable(err)
		}
		var names []string
		for _, file := range files {
			if strings.HasSuffix(file.Name(), proofSuffix) {
				names = append(names, file.Name())
			}
		}
		if len(names) > 0 {
			v.Message += fmt.Sprintf("; the signed checkpoints are kept in %s: %s", m.proofDir(v.Rule), strings.Join(names, ", "))
			found = append(found, v)
		}
	}
	return found, nil
}

// Package stories keeps the words behind the authority's entries: a file for each UTC
// day, with one encrypted story to a line. Any file may be deleted, and none is synced,
// since the ledger is the record.
package stories

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/vault"
)

const maxLine = 1 << 20

// Book is safe for concurrent use.
type Book struct {
	dir   string
	vault *vault.Vault
	mu    sync.Mutex
}

// New touches no file.
func New(dir string, v *vault.Vault) *Book { return &Book{dir: dir, vault: v} }

// Add writes stories of one time.
func (b *Book) Add(at time.Time, stories []actor.Story) error {
	day := at.UTC().Format(time.DateOnly)
	var lines []byte
	for _, story := range stories {
		encoded, err := json.Marshal(story)
		if err != nil {
			return err
		}
		// The line ending comes first, so that a line cut short spoils no other.
		lines = base64.StdEncoding.AppendEncode(append(lines, '\n'), b.vault.Seal("stories/"+day, encoded))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	open := func() (*os.File, error) {
		return os.OpenFile(filepath.Join(b.dir, day), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) && os.Mkdir(b.dir, 0o700) == nil {
		file, err = open()
	}
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// Since yields the stories from a time on, as they were written. It passes over a line
// that cannot be read. An error ends the sequence.
func (b *Book) Since(from time.Time) iter.Seq2[actor.Story, error] {
	return func(yield func(actor.Story, error) bool) {
		days, err := b.days()
		for _, day := range days {
			more := true
			if day >= from.UTC().Format(time.DateOnly) {
				more, err = b.read(day, func(story actor.Story) bool { return story.Time.Before(from) || yield(story, nil) })
			}
			if !more {
				break
			}
		}
		if err != nil {
			yield(actor.Story{}, err)
		}
	}
}

func (b *Book) read(day string, take func(actor.Story) bool) (more bool, err error) {
	file, err := os.Open(filepath.Join(b.dir, day))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if story, ok := b.decode(day, lines.Text()); ok && !take(story) {
			return false, nil
		}
	}
	return lines.Err() == nil, lines.Err()
}

func (b *Book) decode(day, line string) (story actor.Story, ok bool) {
	data, err := base64.StdEncoding.DecodeString(line)
	if err == nil {
		data, err = b.vault.Unseal("stories/"+day, data)
	}
	return story, err == nil && json.Unmarshal(data, &story) == nil
}

// Forget deletes the days that ended before a time.
func (b *Book) Forget(before time.Time) error {
	days, err := b.days()
	for _, day := range days {
		if day < before.UTC().Format(time.DateOnly) {
			err = errors.Join(err, os.Remove(filepath.Join(b.dir, day)))
		}
	}
	return err
}

func (b *Book) days() (days []string, err error) {
	files, err := os.ReadDir(b.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if _, err := time.Parse(time.DateOnly, file.Name()); err == nil {
			days = append(days, file.Name())
		}
	}
	return days, err
}

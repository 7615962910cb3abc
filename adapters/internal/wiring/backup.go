package wiring

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/lazy"
	"github.com/sequester/sequester/internal/wholefile"
)

// keyRemoved stands for a provider's key in a backup.
const keyRemoved = "key-removed"

// keyLike keeps a key that no step took out of the record and the backups.
var keyLike = lazy.Regexp(`\bsk-[\w-]{20,}`)

func (e *Editor) backups() string { return filepath.Join(e.dir, "backups") }

// backUp never replaces an earlier backup.
func (e *Editor) backUp(f *File) error {
	if f.disk.info == nil {
		return nil
	}
	original, err := document.Parse(f.format, f.disk.data)
	if err != nil {
		return err
	}
	for _, at := range f.keys { // by its place too, since a key may be written with escapes
		if err := original.Set(at, keyRemoved); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(e.backups(), 0o700); err != nil {
		return err
	}
	name := filepath.Base(f.Path) + "." + time.Now().UTC().Format("20060102T150405.000000000Z")
	return wholefile.ReplaceDurably(filepath.Join(e.backups(), name), e.redact(original.Bytes()), 0o600)
}

func (e *Editor) redact(data []byte) []byte {
	for _, key := range e.keys {
		if !key.isWord() {
			data = bytes.ReplaceAll(data, []byte(key.Secret), []byte(keyRemoved))
		}
	}
	return keyLike().ReplaceAllLiteral(data, []byte(keyRemoved))
}

// redactOldBackups is for a key that an earlier wiring, without the broker, left in place.
func (e *Editor) redactOldBackups() error {
	if len(e.keys) == 0 {
		return nil
	}
	entries, err := os.ReadDir(e.backups())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(e.backups(), entry.Name())
		data, err := os.ReadFile(path)
		if redacted := e.redact(data); err == nil && !bytes.Equal(redacted, data) {
			err = wholefile.ReplaceDurably(path, redacted, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

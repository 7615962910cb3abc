package credential

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/vault"
	"github.com/sequester/sequester/internal/wholefile"
)

const (
	slotsName  = "keys"
	slotSuffix = ".key"
	slotType   = "sequester/provider-key/v1"
)

// Slot is the place of one provider's stored key. The zero Slot is empty for ever.
//
// Its file has three lines, which are the type, the provider and the destination, and
// then the key, sealed with those lines as its label. So a key opens only for the
// provider and the destination that it was stored for.
type Slot struct {
	// Dir and MasterKey are what vault.Open takes.
	Dir, MasterKey string
	Provider       string
	// Destination names whoever gets to see the key, on one line.
	Destination string
}

// FilledSlots lists the providers that have a key in dir.
func FilledSlots(dir string) ([]string, error) {
	files, err := os.ReadDir(filepath.Join(dir, slotsName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Refused("list the stored keys: %w", err)
	}
	var providers []string
	for _, file := range files {
		if provider, ok := strings.CutSuffix(file.Name(), slotSuffix); ok {
			providers = append(providers, provider)
		}
	}
	return providers, nil
}

// path fails for a name that could lead out of the folder.
func (s Slot) path() (string, error) {
	name, err := actor.ParseName(s.Provider)
	if err != nil || name != s.Provider || s.Dir == "" {
		return "", problem.Input("no key can be stored for a provider named %.80q", s.Provider).
			Hint("in the config, give it a name of letters, digits and - _ .")
	}
	return filepath.Join(s.Dir, slotsName, name+slotSuffix), nil
}

func (s Slot) label() string { return slotType + "\n" + s.Provider + "\n" + s.Destination + "\n" }

// Filled is true in doubt, so that a key that cannot be read is not taken for none.
func (s Slot) Filled() bool {
	path, err := s.path()
	if err != nil {
		return false
	}
	_, err = os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Put stores a key in place of any other. It calls record once the key is found sound,
// and changes nothing if that fails.
func (s Slot) Put(key []byte, record func() error) error {
	path, err := s.path()
	if err != nil {
		return err
	}
	text, err := parse(key)
	if err != nil {
		return err
	}
	if text == "" {
		return errBlank()
	}
	v, err := vault.Open(s.Dir, s.MasterKey)
	if err != nil {
		return err
	}
	if err := record(); err != nil {
		return err
	}
	if err := wholefile.ReplaceDurably(path, append([]byte(s.label()), v.Seal(s.label(), []byte(text))...), 0o600); err != nil {
		return problem.Refused("store the key: %w", err)
	}
	return nil
}

// Holds reports whether key is the one that is stored.
func (s Slot) Holds(key []byte) bool {
	stored, err := s.unseal()
	return err == nil && subtle.ConstantTimeCompare(stored, key) == 1
}

// Clear deletes the key, after record.
func (s Slot) Clear(record func() error) error {
	path, err := s.path()
	if err != nil || !s.Filled() {
		return problem.Input("%w: no key is stored for that provider", actor.ErrNotFound).Hint("`sequester key list` shows where each key comes from")
	}
	if err := record(); err != nil {
		return err
	}
	if err := wholefile.RemoveDurably(path); err != nil {
		return problem.Refused("remove the key: %w", err)
	}
	return nil
}

func (s Slot) sealed() ([]byte, error) {
	path, err := s.path()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, problem.Refused("read the stored key of %s: %w", s.Provider, err)
	}
	if sealed, ok := bytes.CutPrefix(data, []byte(s.label())); ok {
		return sealed, nil
	}
	if err := later.Format(path, data, slotType); err != nil {
		return nil, err
	}
	rest, ours := bytes.CutPrefix(data, []byte(slotType+"\n"+s.Provider+"\n"))
	destination, _, whole := bytes.Cut(rest, []byte("\n"))
	if !ours || !whole {
		return nil, s.damaged()
	}
	return nil, problem.Refused("the key of %s was stored for %.200q, and the provider is now at %q", s.Provider, destination, s.Destination).
		Hint("look for a changed base URL in the config and the environment; if it is meant, run `sequester key add %s` again", s.Provider)
}

func (s Slot) unseal() ([]byte, error) {
	sealed, err := s.sealed()
	if err != nil {
		return nil, err
	}
	v, err := vault.Open(s.Dir, s.MasterKey)
	if err != nil {
		return nil, err
	}
	key, err := v.Unseal(s.label(), sealed)
	if err != nil {
		return nil, s.damaged()
	}
	return key, nil
}

func (s Slot) damaged() error {
	return problem.Refused("the stored key of %s was changed, or a later version of sequester wrote it", s.Provider).
		Hint("run `sequester key add %s` again", s.Provider)
}

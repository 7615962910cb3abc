package credential

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const (
	maxKeyBytes = 8 << 10
	onlyAPIKeys = "only API keys work; a subscription login is never used"
)

// Source says where a key is. File wins over Env, and Env over Stored.
type Source struct {
	Env, File string
	Optional  bool // there may be no key
	Stored    Slot
}

func (s Source) isStored() bool {
	return s.File == "" && strings.TrimSpace(os.Getenv(s.Env)) == "" && s.Stored.Filled()
}

// Check reports whether the key is there, without opening its file.
//
// People paste keys where the name of a variable or a file belongs, so errors
// quote neither, unless it is plainly a variable's name.
func (s Source) Check() error {
	switch {
	case s.File != "":
		info, err := os.Stat(s.File)
		if err != nil {
			return fileError(err)
		}
		if !info.Mode().IsRegular() || info.Size() == 0 {
			return problem.Input("the key file is empty or not a regular file").Hint("put the API key in it, alone on one line")
		}
		return nil
	case s.isStored():
		_, err := s.Stored.sealed()
		return err
	case s.Optional || strings.TrimSpace(os.Getenv(s.Env)) != "":
		return nil
	case s.Env != "" && strings.Trim(s.Env, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "":
		return problem.Input("no API key: %s is not set", s.Env).
			Hint("set %s, or name a key file in the config, or store a key with `sequester key add`", s.Env).Hint(onlyAPIKeys)
	default:
		return problem.Input("no API key").
			Hint("in the config, name a variable or a file that holds the key, not the key itself").Hint(onlyAPIKeys)
	}
}

// Load reads the key.
func (s Source) Load() (Key, error) {
	if err := s.Check(); err != nil {
		return Key{}, err
	}
	data, err := s.read()
	if err != nil {
		return Key{}, err
	}
	text, err := parse(data)
	switch {
	case err != nil:
		return Key{}, err
	case text != "":
		return newKey(text), nil
	case s.Optional:
		return Key{}, nil
	default:
		return Key{}, errBlank()
	}
}

// Finder returns Key.In of the key, or nil if it cannot be read or In does not look for it.
func (s Source) Finder() func(data []byte) bool {
	key, err := s.Load()
	if err != nil || len(key.secret().text) < minReplyKey {
		return nil
	}
	return key.In
}

func errBlank() error {
	return problem.Input("the API key is blank").Hint("give the key alone, on one line")
}

func (s Source) read() ([]byte, error) {
	switch {
	case s.File != "":
		data, err := readFile(s.File)
		if err != nil {
			return nil, fileError(err)
		}
		return data, nil
	case s.isStored():
		return s.Stored.unseal()
	}
	return []byte(os.Getenv(s.Env)), nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxKeyBytes+1))
}

func fileError(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return problem.Input("read the key file: %w", err).Hint("check the key file's path in the config, and its permissions")
}

// parse strips what editors and shells put around a key.
func parse(data []byte) (string, error) {
	if len(data) > maxKeyBytes {
		return "", problem.Input("the API key is longer than %d bytes", maxKeyBytes).Hint("give the key alone, on one line")
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		data = bytes.ReplaceAll(data[2:], []byte{0}, nil) // ASCII in UTF-16, as PowerShell writes it
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	switch {
	case strings.HasPrefix(text, "{") || strings.HasPrefix(text, "sk-ant-oat"):
		return "", problem.Input("the credential is a login, not an API key").Hint(onlyAPIKeys)
	case strings.HasPrefix(text, actor.TokenPrefix) || strings.HasPrefix(text, actor.CapabilityPrefix):
		return "", problem.Input("the credential is an actor's token, not an API key").Hint("give the key that the provider issued")
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", problem.Input("the API key has a space, a second line or a character outside ASCII").
			Hint("give the key alone, on one line")
	}
	return text, nil
}

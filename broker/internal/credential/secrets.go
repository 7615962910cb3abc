package credential

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/internal/vault"
	"github.com/sequester/sequester/internal/wholefile"
)

const (
	secretsName  = "secrets"
	separator    = "+" // between the owner and the name, which cannot hold it
	secretSuffix = ".secret"
	secretType   = "sequester/secret/v1"
	serverPrefix = "mcp:"
)

// Secrets are the credentials of named services and of MCP servers. Each has an owner,
// which is a bot's name, or "" for `run`.
//
// A secret's file has four lines, which are the type, the owner, the name and the
// destinations, and then the value, sealed with those lines as its label. So it opens
// only for the owner and the destinations that it was stored for.
type Secrets struct {
	// Dir and MasterKey are what vault.Open takes.
	Dir, MasterKey string
}

// ServerDestination is the destination that is the environment of a bot's MCP server.
// A service's is its origin.
func ServerDestination(server string) string { return serverPrefix + server }

func isService(destination string) bool { return !strings.HasPrefix(destination, serverPrefix) }

// path fails for a name that could lead elsewhere.
func (s *Secrets) path(owner, name string) (string, error) {
	if s == nil || s.Dir == "" {
		return "", problem.Refused("there is no store of secrets")
	}
	if parsed, _ := actor.ParseName(owner); parsed != owner {
		return "", problem.Input("%.80q cannot be a bot's name", owner)
	}
	name, err := reach.ParseSecretName(name)
	return filepath.Join(s.Dir, secretsName, owner+separator+name+secretSuffix), err
}

// secretHead is a label but for its last line. Like a name's file, it ignores letter case.
func secretHead(owner, name string) string {
	return secretType + "\n" + owner + "\n" + strings.ToLower(name) + "\n"
}

func addCommand(owner, name string) string {
	if owner == "" {
		return "`sequester secret add " + name + "`"
	}
	return "`sequester secret add " + name + " --bot " + owner + "`"
}

// Put stores a secret in place of any other of its name. It calls record once the value
// is found sound, and changes nothing if that fails.
func (s *Secrets) Put(owner, name string, destinations []string, value []byte, record func() error) error {
	path, err := s.path(owner, name)
	if err != nil {
		return err
	}
	value = bytes.TrimSpace(value)
	if err := checkSecret(value, slices.ContainsFunc(destinations, isService)); err != nil {
		return err
	}
	v, err := vault.Open(s.Dir, s.MasterKey)
	if err != nil {
		return err
	}
	if err := record(); err != nil {
		return err
	}
	label := secretHead(owner, name) + strings.Join(destinations, " ") + "\n"
	if err := wholefile.ReplaceDurably(path, append([]byte(label), v.Seal(label, value)...), 0o600); err != nil {
		return problem.Refused("store the secret: %w", err)
	}
	return nil
}

func checkSecret(value []byte, forService bool) error {
	switch {
	case len(value) == 0:
		return problem.Input("the secret is blank").Hint("type it when asked, or give it on standard input or with --file")
	case len(value) > maxKeyBytes:
		return problem.Input("the secret is longer than %d bytes", maxKeyBytes)
	case bytes.ContainsAny(value, "\x00\uFFFD"):
		return problem.Input("the secret is not text").Hint("give it in UTF-8, or encode it in base64")
	case forService && bytes.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }):
		return problem.Input("a service's secret has a space, a second line or a character outside ASCII").
			Hint("give the token alone; a word such as Bearer belongs in the service's `header`")
	case forService && len(value) < minReplyKey:
		return problem.Input("a service's secret must have %d characters or more, or it could not be kept out of replies", minReplyKey).
			Hint("have the service issue a longer one")
	}
	return nil
}

// Remove deletes a secret, after record.
func (s *Secrets) Remove(owner, name string, record func() error) error {
	path, err := s.path(owner, name)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return problem.Input("%w: no such secret is stored", actor.ErrNotFound).Hint("`sequester secret list` shows each secret and its bot")
	}
	if err := record(); err != nil {
		return err
	}
	if err := wholefile.RemoveDurably(path); err != nil {
		return problem.Refused("remove the secret: %w", err)
	}
	return nil
}

// All lists the names of the stored secrets, by owner.
func (s *Secrets) All() (map[string][]string, error) {
	files, err := os.ReadDir(filepath.Join(s.Dir, secretsName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.Refused("list the secrets: %w", err)
	}
	all := map[string][]string{}
	for _, file := range files {
		owner, rest, _ := strings.Cut(file.Name(), separator)
		if name, ok := strings.CutSuffix(rest, secretSuffix); ok {
			all[owner] = append(all[owner], name)
		}
	}
	return all, nil
}

// Names lists an owner's secrets.
func (s *Secrets) Names(owner string) ([]string, error) {
	all, err := s.All()
	return all[owner], err
}

func (s *Secrets) unseal(owner, name string) (value string, destinations []string, _ error) {
	path, err := s.path(owner, name)
	if err != nil {
		return "", nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, problem.Input("the secret %s is not stored", name).Hint("run %s", addCommand(owner, name))
	} else if err != nil {
		return "", nil, problem.Refused("read the secret %s: %w", name, err)
	}
	if err := later.Format(path, data, secretType); err != nil {
		return "", nil, err
	}
	v, err := vault.Open(s.Dir, s.MasterKey)
	if err != nil {
		return "", nil, err
	}
	head := secretHead(owner, name)
	line, sealed, _ := strings.Cut(strings.TrimPrefix(string(data), head), "\n")
	plain, err := v.Unseal(head+line+"\n", []byte(sealed))
	if err != nil {
		return "", nil, problem.Refused("the secret %s was changed", name).Hint("run %s again", addCommand(owner, name))
	}
	return string(plain), strings.Fields(line), nil
}

func (s *Secrets) open(owner, name string, wanted ...string) (string, error) {
	value, destinations, err := s.unseal(owner, name)
	if err != nil {
		return "", err
	}
	for _, destination := range wanted {
		if !slices.Contains(destinations, destination) {
			return "", problem.Refused("the secret %s was stored for %s, and would now go to %s", name, strings.Join(destinations, " and "), destination).
				Hint("if that change is meant, run %s again", addCommand(owner, name))
		}
	}
	return value, nil
}

// Check reports why a secret would not open for each of the destinations.
func (s *Secrets) Check(owner, name string, destinations ...string) error {
	_, err := s.open(owner, name, destinations...)
	return err
}

// Key opens a secret for the service at origin.
func (s *Secrets) Key(owner, name, origin string) (Key, error) {
	value, err := s.open(owner, name, origin)
	if err != nil {
		return Key{}, err
	}
	return newKey(value), nil
}

// Reveal returns a secret for the environment of one of its owner's MCP servers. It never
// returns one that was stored for services alone.
func (s *Secrets) Reveal(owner, name, server string) (string, error) {
	return s.open(owner, name, ServerDestination(server))
}

// Finder returns a function that reports whether the secret stands whole in data: plain,
// escaped, in hexadecimal or in base64. It returns nil if the secret cannot be read, or has
// under eight bytes and so would turn up by chance.
func (s *Secrets) Finder(owner, name string) func(data []byte) bool {
	value, err := s.open(owner, name)
	if err != nil || len(value) < quoteBlock {
		return nil
	}
	return newNeedles(value, len(value)).in
}

package access

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const tokenFormat = "sequester/tokens/v1"

type document struct {
	Format string   `json:"format"`
	Tokens []record `json:"tokens"`
}

type record struct {
	wire.Token
	SHA256 string `json:"sha256"`
}

// tokenFile is replaced whole, so only writers need a lock.
type tokenFile struct {
	state home.State

	mu      sync.Mutex
	data    []byte
	records []record // what data parses to
}

func (f *tokenFile) path() string { return filepath.Join(f.state.Access(), "tokens.json") }

// read returns records that the caller must not change. It reads the file each
// time: a size, a time and an inode can all repeat, and hide a revocation.
func (f *tokenFile) read() ([]record, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, problem.Refused("read the tokens: %w", err).Hint("run this as the user who owns the state folder")
	}
	if f.data == nil || !bytes.Equal(data, f.data) {
		if err := later.Format(f.path(), data, tokenFormat); err != nil {
			return nil, err
		}
		records, err := parseTokens(data)
		if err != nil {
			return nil, problem.Refused("%s is damaged, so no token is accepted: %w", f.path(), err).
				Hint("delete it and make the tokens again; under their old names they keep their jobs")
		}
		f.data, f.records = data, records
	}
	return f.records, nil
}

func (f *tokenFile) change(edit func([]record) ([]record, error)) error {
	// Under sudo, this would leave files that the daemon cannot read.
	if about := new(unix.Stat_t); unix.Stat(string(f.state), about) == nil && about.Uid != 0 && os.Geteuid() == 0 {
		return problem.Refused("the state folder %s belongs to the user %d, not to root", f.state, about.Uid).
			Hint("run this as that user, as with `sudo -u '#%d'`", about.Uid)
	}
	if err := f.state.MakeAccess(); err != nil {
		return err
	}
	folder, err := flock.Folder(f.state.Access(), flock.Exclusive)
	if err != nil {
		return err
	}
	defer folder.Close()
	records, err := f.read()
	if err != nil {
		return err
	}
	if records, err = edit(slices.Clone(records)); err != nil {
		return err
	}
	data, err := json.MarshalIndent(document{Format: tokenFormat, Tokens: records}, "", "  ")
	if err != nil {
		return err
	}
	if err := home.ReplaceDurably(f.path(), append(data, '\n')); err != nil {
		return fmt.Errorf("write the tokens: %w", err)
	}
	return nil
}

// parseTokens refuses a field that it does not know, which may narrow a token.
func parseTokens(data []byte) ([]record, error) {
	var d document
	if err := wire.Unmarshal(data, &d); err != nil {
		return nil, err
	}
	if d.Format != tokenFormat {
		return nil, fmt.Errorf("its format is not %s", tokenFormat)
	}
	for i, r := range d.Tokens {
		name, err := TokenName(r.Name)
		sum, notHex := hex.DecodeString(r.SHA256)
		if err != nil || name != r.Name || checkReach(r.Token) != nil || notHex != nil || len(sum) != sha256.Size {
			return nil, fmt.Errorf("token %d is malformed", i+1)
		}
		if i > 0 && d.Tokens[i-1].Name >= r.Name {
			return nil, fmt.Errorf("token %d is out of order", i+1)
		}
	}
	return d.Tokens, nil
}

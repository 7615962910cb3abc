package bot

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

//go:embed starter.yaml
var starter string

// Starter has the choices in a first declaration.
type Starter struct {
	Name, Host, HostVersion, Provider, Model string
	// With no TelegramUsers, Telegram is left commented out.
	TelegramUsers []int64
}

func (s Starter) text() []byte {
	off, users := "# ", []string{"123456789"}
	if len(s.TelegramUsers) > 0 {
		off, users = "", nil
	}
	for _, id := range s.TelegramUsers {
		users = append(users, strconv.FormatInt(id, 10))
	}
	return []byte(strings.NewReplacer(
		"{name}", s.Name, "{host}", s.Host, "{version}", strconv.Quote(s.HostVersion), "{provider}", strconv.Quote(s.Provider),
		"{model}", strconv.Quote(s.Model), "{off}", off, "{users}", strings.Join(users, ", "),
	).Replace(starter))
}

// Scaffold writes a first declaration. It replaces one only with force, and returns where it
// has kept that.
func Scaffold(s Starter, force bool) (d *Declaration, kept string, err error) {
	if s.Name, err = ParseName(s.Name); err != nil {
		return nil, "", err
	}
	if d, err = Parse(s.Name, s.text()); err != nil {
		return nil, "", err
	}
	path := d.Places().Declaration
	switch _, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, "", err
	case !force:
		return nil, "", problem.Input("%s exists already", path).Hint("edit it, or add --force to begin again")
	default:
		kept = path + "." + time.Now().Format("20060102-150405.000000") + ".bak"
		if err := os.Rename(path, kept); err != nil {
			return nil, "", err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, "", err
	}
	return d, kept, wholefile.ReplaceDurably(path, s.text(), 0o600)
}

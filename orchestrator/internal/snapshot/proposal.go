package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

// A Proposal is a snapshot's declaration. Whoever made the archive wrote it, so it is kept
// under a name that no command loads, until the owner has read and renamed it.
type Proposal struct {
	File string `json:"file"`
	// Gives has the lines of its boundary. Problem says why it cannot be read.
	Gives   []string `json:"gives,omitempty"`
	Problem string   `json:"fault,omitempty"`
	// Secrets are the names that it lists.
	Secrets []string `json:"-"`

	text  []byte
	isNew bool
}

// propose returns nil if the target is declared just as the snapshot would have it.
func (a *Archive) propose(t Target, w *rewriter) (*Proposal, error) {
	text, err := w.text("the declaration", []byte(a.Declaration))
	if err != nil {
		return nil, err
	}
	if t.Bot.Name != a.Bot {
		ownMemory := regexp.MustCompile(`(?i)(\bmemory:(?:read:|write:)?)` + regexp.QuoteMeta(a.Bot) + `([\s"',\]]|$)`)
		text = ownMemory.ReplaceAll(text, []byte("${1}"+t.Bot.Name+"${2}"))
	}
	d, err := bot.Parse(t.Bot.Name, text)
	if err == nil && d.WorkFolder != t.Site.Folder {
		// Where the key is written in some other way, the text stays, and Gives shows its folder.
		moved := regexp.MustCompile(`(?m)^work_folder:.*\n?`).ReplaceAll(text, nil)
		moved = fmt.Appendf(moved, "\nwork_folder: %s\n", strconv.Quote(t.Site.Folder))
		if again, err := bot.Parse(t.Bot.Name, moved); err == nil {
			d, text = again, moved
		}
	}
	switch {
	case err != nil:
		return &Proposal{text: text, Problem: err.Error()}, nil //nolint:nilerr // The bot's files are still worth having.
	case t.Declared && d.Digest() == t.Bot.Digest():
		return nil, nil
	}
	return &Proposal{text: text, Gives: d.Boundary(), Secrets: d.Secrets}, nil
}

// write replaces no earlier proposal, which the owner may be editing or may have read.
func (p *Proposal) write(declaration string) error {
	if err := os.MkdirAll(filepath.Dir(declaration), 0o700); err != nil {
		return err
	}
	for n := 1; ; n++ {
		if p.File = declaration + ".restored"; n > 1 {
			p.File += strconv.Itoa(n)
		}
		earlier, err := os.ReadFile(p.File)
		if p.isNew = errors.Is(err, fs.ErrNotExist); p.isNew {
			return wholefile.ReplaceDurably(p.File, p.text, 0o600)
		}
		if err != nil || string(earlier) == string(p.text) {
			return err
		}
	}
}

func (p *Proposal) withdraw() error {
	if p == nil || !p.isNew {
		return nil
	}
	return os.Remove(p.File)
}

package packets

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/packets/internal/credential"
	"github.com/sequester/sequester/packets/internal/git"
	"github.com/sequester/sequester/packets/internal/secrets"
	"github.com/sequester/sequester/packets/internal/text"
)

const (
	kindOddName      kind = "its name has characters that cannot be shown"
	kindEncodedMasks kind = "holds a secret, and is not UTF-8"
)

// Checkout tells each path of the commit, in no order, as an agent that edits it may
// have it. It withholds and masks what a packet would to keep a secret, but nothing that
// a packet leaves out for being unreadable, such as an image. A withheld link has its Data.
func (c *Candidate) Checkout(ctx context.Context, f Filter, each func(edit.Source) error) error {
	filter, err := f.compile()
	if err != nil {
		return err
	}
	b := &builder{filter: filter, scanner: secrets.Default()}
	wanted := func(name string) bool { return b.filter.keptFromAuthor(name) == "" }
	return c.sources(ctx, wanted, func(s edit.Source) error {
		if s.Withheld == "" {
			s.Withheld = string(b.filter.keptFromAuthor(s.Path))
		}
		if s.Withheld == "" && git.Mode(s.Mode).Regular() {
			b.screen(&s)
		}
		return each(s)
	})
}

// Outline tells each path of the commit, with Data for its links alone.
func (c *Candidate) Outline(ctx context.Context, each func(edit.Source) error) error {
	return c.sources(ctx, func(string) bool { return false }, each)
}

// sources reads every link, and the files that are wanted.
func (c *Candidate) sources(ctx context.Context, wanted func(path string) bool, each func(edit.Source) error) error {
	if c == nil || c.repo == nil {
		return errors.New("copy the commit: its git objects are not here")
	}
	paths, err := c.repo.Walk(ctx, "", c.tip.Tree)
	if err != nil {
		return c.explainMissing(err)
	}
	var unread []edit.Source
	var ids []git.ID
	for _, p := range paths {
		s := edit.Source{Path: p.Name, Mode: edit.Mode(p.New.Mode)}
		if p.New.Mode == git.Link || p.New.Mode.Regular() && wanted(p.Name) {
			unread, ids = append(unread, s), append(ids, p.New.ID)
		} else if err := each(s); err != nil {
			return err
		}
	}
	return c.explainMissing(c.repo.Read(ctx, git.BlobType, ids, func(blob git.Object) error {
		s := unread[0]
		if unread = unread[1:]; blob.TooLarge || s.Mode == edit.Link && len(blob.Data) >= maxLinkSize {
			s.Withheld = string(kindTooLarge)
		} else {
			s.Data = blob.Data
		}
		return each(s)
	}))
}

// keptFromAuthor returns "" unless the name decides. A spelled name that would be
// spelled once more is not the file's own.
func (f *filter) keptFromAuthor(name string) kind {
	if k, withheld := f.byName(name); withheld {
		return k
	}
	if spell.Text(name) != name {
		return kindOddName
	}
	return ""
}

// screen withholds or masks a file for what it holds.
func (b *builder) screen(s *edit.Source) {
	decoded, isText := text.Decode(s.Data)
	if !isText {
		if credential.Named(s.Path) || slices.Contains([]string{".p12", ".pfx", ".jks", ".keystore"}, strings.ToLower(path.Ext(s.Path))) {
			s.Withheld = string(kindCredential)
		}
		return
	}
	v := &view{path: s.Path}
	v.Plain = decoded.UTF8
	switch k := b.mask(v); {
	case k == kindCredential, k == kindUnscannable:
		s.Withheld = string(k)
	case len(v.secrets) == 0:
	case decoded.Encoding != "":
		s.Withheld = string(kindEncodedMasks)
	default:
		name := s.Path
		s.Masked, s.Show = v.Masked, func(data []byte) []byte { return b.show(name, data) }
	}
}

func (b *builder) show(name string, data []byte) []byte {
	s := edit.Source{Path: name, Data: data}
	switch b.screen(&s); {
	case s.Withheld != "":
		return nil
	case s.Masked != nil:
		return s.Masked
	}
	return data
}

// Ignored returns those of paths that the commit's own .gitignore files cover. A path
// that ends in "/" is a folder. Calls must take turns.
func (c *Candidate) Ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	ignored, err := c.repo.Ignored(ctx, c.tip.Tree, paths)
	return ignored, c.explainMissing(err)
}

package orchestrator

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// SaveReceipt writes the proof of one of the authority's entries into a folder, and beside
// it the story, which only its owner may read.
func (o Owner) SaveReceipt(ctx context.Context, index uint64, dir string) (*actor.SavedReceipt, error) {
	if err := home.CheckOut(dir); err != nil {
		return nil, err
	}
	opening, err := openEntry().run(ctx, o.ledger(), actor.Numbered{Entry: index})
	if err != nil {
		return nil, err
	}
	proof, err := ProveEntry(ctx, index, ProofOptions{PublishOptions: PublishOptions(o)})
	if err != nil {
		return nil, err
	}
	stem := filepath.Join(dir, fmt.Sprint("entry-", index))
	saved := &actor.SavedReceipt{Entry: index, Receipt: stem + ".tlog-proof", Witnessed: proof.Witnessed}
	if err = os.MkdirAll(dir, 0o755); err == nil && opening.Story != nil {
		saved.Story = stem + ".story.json"
		err = saveStory(saved.Story, opening.Story)
	}
	if err == nil {
		err = home.Replace(saved.Receipt, proof.Data)
	}
	if err != nil {
		return nil, problem.Input("write the receipt: %w", err).Hint("name a folder that you can write to")
	}
	return saved, nil
}

const storyFormat = "sequester/story/v1"

// storyFile is a story that is handed to someone with its receipt.
type storyFile struct {
	Format string `json:"format"`
	actor.Story
}

func saveStory(path string, story *actor.Story) error {
	text, err := safetext.JSON(storyFile{storyFormat, *story})
	if err != nil {
		return err
	}
	return wholefile.Replace(path, text, 0o600)
}

func openEntry() errand[actor.Numbered, actor.Opening] {
	return errand[actor.Numbered, actor.Opening]{
		path: "/v1/actors/story", summary: "Give the story that an entry commits to", roles: []wire.Role{wire.Owner},
		noLedger: "check SEQUESTER_HOME",
		do: func(k keeper, _ context.Context, _ wire.Caller, in actor.Numbered) (*actor.Opening, error) {
			e, err := k.authorityEntry(in.Entry)
			if err != nil {
				return nil, err
			}
			o, err := k.office()
			if err != nil {
				return nil, err
			}
			made := time.Unix(e.Time, 0)
			for story, err := range o.Stories(made) {
				switch {
				case err != nil:
					return nil, err
				case story.Entry == in.Entry && e.Opens(story):
					return &actor.Opening{Story: &story}, nil
				case story.Time.Sub(made) > oneDay:
					return &actor.Opening{}, nil
				}
			}
			return &actor.Opening{}, nil
		},
	}
}

func (k keeper) authorityEntry(index uint64) (*entry.OfAuthority, error) {
	const hint = "`sequester actors log` gives the numbers of the authority's entries"
	if log := k.journal.Ledger(); index < log.Size() {
		for stored, err := range log.Entries(index) {
			if err != nil {
				return nil, err
			}
			if e, ours := parseOfAuthority(stored.Data); ours {
				return e, nil
			}
			return nil, problem.Input("entry %d is not the authority's", index).Hint(hint).Hint("`sequester ledger prove` proves any entry")
		}
	}
	return nil, problem.Input("%w: there is no entry %d", actor.ErrNotFound, index).Hint(hint)
}

func parseOfAuthority(data []byte) (*entry.OfAuthority, bool) {
	parsed, err := entry.Parse(data)
	e, ours := parsed.(*entry.OfAuthority)
	return e, ours && err == nil
}

package orchestrator

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// VerifyEntryOptions name the receipt of one of the authority's entries.
type VerifyEntryOptions struct {
	// Receipt and Story are paths. Story may be empty.
	Receipt, Story string
	// Key is the ledger's public key, or the path of a trust file.
	Key string
}

// VerifyEntry checks a receipt, and that its entry commits to the story. It uses no state
// and no network. If either is not so, the error wraps receipt.ErrNotVerified.
func VerifyEntry(options VerifyEntryOptions) (*actor.Proven, error) {
	trust, err := loadTrust(options.Key)
	if err != nil {
		return nil, err
	}
	data, err := readReceipt(options.Receipt)
	if err != nil {
		return nil, err
	}
	included, err := trust.VerifyEntry(data)
	if err != nil {
		return nil, err
	}
	e, ours := parseOfAuthority(included.Data)
	if !ours {
		return nil, notVerified("the entry is not the authority's").Hint("`sequester verify` checks the receipt of a verdict")
	}
	proven := &actor.Proven{
		Entry: included.Index, TreeSize: included.Checkpoint.Size, Origin: included.Checkpoint.Origin,
		Time: time.Unix(e.Time, 0).UTC(), Text: string(included.Data),
	}
	for _, cosignature := range included.Checkpoint.Cosignatures {
		proven.Cosigned = append(proven.Cosigned, actor.Cosigned{Witness: cosignature.Witness, Time: cosignature.Time})
	}
	if options.Story == "" {
		return proven, nil
	}
	if proven.Story, err = readStory(options.Story); err != nil {
		return nil, err
	}
	if proven.Story.Entry != included.Index || !e.Opens(*proven.Story) {
		return nil, notVerified("entry %d does not commit to this story", included.Index).Hint("the story was changed, or is that of another entry")
	}
	proven.Story.Time = proven.Time // The entry has whole seconds.
	return proven, nil
}

// readStory takes no JSON in which another reader could find something else.
func readStory(path string) (*actor.Story, error) {
	const maxStoryFile = 1 << 20
	text, err := home.ReadUserText("story", path, maxStoryFile)
	if err != nil {
		return nil, err
	}
	if err := later.Format(path, []byte(text), storyFormat); err != nil {
		return nil, err
	}
	var file storyFile
	if err = json.Unmarshal([]byte(text), &file, json.RejectUnknownMembers(true)); err == nil && file.Format != storyFormat {
		err = fmt.Errorf("its format is not %s", storyFormat)
	}
	if err != nil {
		return nil, problem.Input("%s is no story: %.200s", path, err.Error()).Hint("`sequester actors receipt` writes one")
	}
	return &file.Story, nil
}

// redirectOfAuthority adds a hint to the refusal of a receipt that is genuine, but of no verdict.
func redirectOfAuthority(refusal error, trust *receipt.Trust, data []byte) error {
	if included, err := trust.VerifyEntry(data); err == nil {
		if _, ours := parseOfAuthority(included.Data); ours {
			return problem.Refused("%w", refusal).Hint("this entry is the authority's, and no review; `sequester actors verify` checks it")
		}
	}
	return refusal
}

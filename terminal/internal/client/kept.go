package client

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

const keptFormat = "sequester/roster/v1"

// kept is the newest roster that was edited with a key file, and lies beside it.
type kept struct {
	Format string      `json:"format"`
	Roster nostr.Event `json:"roster"`
}

func (c *Client) keptFile() string { return c.keyFile + "." + c.channel + ".roster" }

// lock makes edits with one key file take turns.
func (c *Client) lock() (unlock func(), err error) {
	file, err := flock.File(c.keyFile, os.O_RDONLY, flock.Exclusive)
	if err != nil {
		return nil, problem.Refused("use the key file: %w", err)
	}
	return func() { file.Close() }, nil
}

// lastRoster is zero if none was kept.
func (c *Client) lastRoster() (protocol.Roster, error) {
	text, err := os.ReadFile(c.keptFile())
	if errors.Is(err, fs.ErrNotExist) {
		return protocol.Roster{}, nil
	} else if err != nil {
		return protocol.Roster{}, err
	}
	if err := later.Format(c.keptFile(), text, keptFormat); err != nil {
		return protocol.Roster{}, err
	}
	var k kept
	if json.Unmarshal(text, &k) == nil && k.Format == keptFormat {
		roster, err := protocol.ReadRoster(k.Roster, time.Now())
		if err == nil && roster.Channel == c.channel && protocol.PublicKey(roster.Event.PubKey) == c.key.Public() {
			return roster, nil
		}
	}
	return protocol.Roster{}, problem.Refused("%s is damaged, another key's, or dated after this machine's clock", c.keptFile()).
		Hint("check the list that `sequester terminal members` prints, and then delete that file")
}

func (c *Client) keepRoster(roster protocol.Roster) error {
	text, err := json.Marshal(kept{keptFormat, roster.Event})
	if err != nil {
		return err
	}
	if err := wholefile.ReplaceDurably(c.keptFile(), text, 0o600); err != nil {
		return problem.Refused("keep a copy of the roster: %w", err).Hint("the owner's key must be in a folder that can be written")
	}
	return nil
}

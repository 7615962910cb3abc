package witness

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// Cosigned returns a checkpoint of the log with the cosignatures that are
// remembered for it: each witness's last one, and those of the newest checkpoint
// that met the quorum.
func (c *Client) Cosigned(signed []byte) (*receipt.Checkpoint, error) {
	checkpoint, err := c.trust.OpenCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	m, err := c.load()
	if err != nil {
		return nil, err
	}
	return merge(c.trust, checkpoint, c.remembered(m)), nil
}

// Publish returns the log as auditors should see it: its "checkpoint" is
// [Client.Cosigned], and "witnessed" is the newest one that met the quorum.
func (c *Client) Publish(log tiles.Source) tiles.Source { return published{c, log} }

type published struct {
	client *Client
	log    tiles.Source
}

func (p published) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if path == "witnessed" {
		m, err := p.client.load()
		if err != nil {
			return nil, err
		}
		if newest := p.client.newestWitnessed(m); newest != nil {
			return newest.Signed, nil
		}
		return nil, fmt.Errorf("no checkpoint has met the quorum: %w", fs.ErrNotExist)
	}
	data, err := p.log.ReadFile(ctx, path)
	if err != nil || path != "checkpoint" {
		return data, err
	}
	checkpoint, err := p.client.Cosigned(data)
	if err != nil {
		return nil, err
	}
	return checkpoint.Signed, nil
}

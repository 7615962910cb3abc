// Package witness has a log's checkpoints cosigned over
// https://c2sp.org/tlog-witness, and remembers the cosignatures.
//
// A witness cosigns a checkpoint only if it continues the last one that it saw.
// Nothing here is on the path of an append: a round reads the log as any auditor
// would, through a [tiles.Source], and holds nothing of it while it waits.
package witness

import (
	"cmp"
	"errors"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/remote"
	"github.com/sequester/sequester/ledger/receipt"
)

const defaultTimeout = 10 * time.Second

// Options describe the witnesses of one log.
type Options struct {
	// Trust names exactly one log, and witnesses that each have a URL.
	Trust *receipt.Trust
	// Dir is an existing folder for the cosignatures. Logs and processes may share it.
	Dir string
	// Timeout bounds each request. The default is 10 seconds.
	Timeout time.Duration
}

// A Client speaks for one log. It is safe for concurrent use.
type Client struct {
	trust     *receipt.Trust
	origin    string
	dir       string
	witnesses []peer
}

type peer struct {
	receipt.Witness
	server *remote.Server
}

// New checks the options. It contacts nobody.
func New(o Options) (*Client, error) {
	logs := o.Trust.Logs()
	if len(logs) != 1 {
		return nil, errors.New("a client of witnesses speaks for exactly one log")
	}
	c := &Client{trust: o.Trust, origin: logs[0].Origin, dir: o.Dir}
	for _, w := range o.Trust.Witnesses() {
		if w.URL == "" {
			return nil, problem.Input("the witness %q has no URL", w.Name).Hint(`write its line as "witness NAME KEY URL"`)
		}
		server, err := remote.New(w.URL, "", cmp.Or(o.Timeout, defaultTimeout))
		if err != nil {
			return nil, problem.Input("the witness %q: %w", w.Name, err)
		}
		c.witnesses = append(c.witnesses, peer{w, server})
	}
	return c, nil
}

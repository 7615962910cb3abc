package orchestrator

import (
	"errors"
	"fmt"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/orchestrator/internal/workshop"
)

// workshops returns what opens the sandboxes of runs and bots. Each must be closed before
// the ledger is.
func (k keeper) workshops() (*workshop.Keeper, error) {
	o, err := k.office()
	if err != nil {
		return nil, err
	}
	return &workshop.Keeper{
		Authority: o.Authority, FindProvider: o.findProvider, Secrets: o.secrets(), Tools: authority.NewTools(""), Log: o.log,
		Berths: k.berths, Terminals: k.journal,
	}, nil
}

// findProvider words its errors for an actor, who is told nothing of the config.
func (o *office) findProvider(name string) (broker.Upstream, broker.KeySource, error) {
	p, err := o.providers.Find(name)
	switch {
	case errors.Is(err, actor.ErrNotFound), err == nil && p.Name != name:
		err = fmt.Errorf("there is no provider named %.80q; the owner lists them with `sequester key list`", name)
	case err != nil, p.Unfit != nil:
		err = fmt.Errorf("the provider %.80q cannot be used; the owner sees why with `sequester key list`", name)
	}
	return p.Upstream, p.Key, err
}

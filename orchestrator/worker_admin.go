package orchestrator

import (
	"context"
	"net/http"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/jet"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Workers is a daemon's account of its workers. Its texts are untrusted.
type Workers = wire.Workers

// ListWorkers asks the daemon.
func ListWorkers(ctx context.Context, o DaemonOptions) (*Workers, error) {
	c, err := o.needDaemon(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return client.Do[Workers](ctx, c, http.MethodGet, workersRoute, nil)
}

// QueueKey returns the public key by which NATS, a daemon and its workers know this state
// folder. It makes the key if there is none.
func QueueKey() (string, error) {
	state, err := home.FindState()
	if err != nil {
		return "", err
	}
	identity, err := queueIdentity(state)
	if err != nil {
		return "", err
	}
	return identity.Key(), nil
}

// QueuePermissions returns the part of a NATS server's config that admits this daemon and
// its workers, each with the least that it needs. configPath may be "" for the usual one.
func QueuePermissions(configPath string) (string, error) {
	settings, err := config.LoadWorkers(configPath, "")
	if err != nil {
		return "", err
	}
	if len(settings.Keys) == 0 {
		return "", problem.Input("the config names no workers").
			Hint("run `sequester worker key` on each, and list them in %s:  workers: {keys: {NAME: KEY}}", settings.Path)
	}
	daemon, err := QueueKey()
	if err != nil {
		return "", err
	}
	for name, key := range settings.Keys {
		if key == daemon {
			return "", problem.Input("the worker %q has this state folder's own key", name).Hint("run this where the daemon runs, and give each worker a state folder of its own")
		}
	}
	return jet.Permissions(daemon, settings.Keys), nil
}

package orchestrator

import (
	"context"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// DaemonOptions say which daemon to talk to. With no address here or in the environment,
// it is the one that answers on the state folder's socket, if any does.
type DaemonOptions struct {
	// Address is a URL or the path of a socket, in place of SEQUESTER_DAEMON.
	Address string
	// TokenFile holds the token, in place of SEQUESTER_TOKEN.
	TokenFile string
	// OnOutage, if set, is told when the daemon is lost and is being waited for.
	OnOutage func(error)

	// localOnly passes over any daemon that is named.
	localOnly bool
}

// findDaemon returns nil if none is named and none is running.
func (o DaemonOptions) findDaemon(ctx context.Context) (*client.Client, error) {
	if o.localOnly {
		return localDaemon(ctx)
	}
	c, err := client.Find(ctx, client.Options{Address: o.Address, TokenFile: o.TokenFile})
	if c != nil {
		c.OnRetry = o.OnOutage
	}
	return c, err
}

// needDaemon is findDaemon for what only a daemon can do.
func (o DaemonOptions) needDaemon(ctx context.Context) (*client.Client, error) {
	c, err := o.findDaemon(ctx)
	if c == nil && err == nil {
		err = problem.Refused("no daemon is running").Hint("start one with `sequester serve`, or name one with --daemon or %s", client.AddressVariable)
	}
	return c, err
}

// remoteDaemon is one that has answered, with what it said of itself.
type remoteDaemon struct {
	*client.Client
	info *wire.Info
}

func greet(ctx context.Context, c *client.Client) (*remoteDaemon, error) {
	info, err := c.Info(ctx)
	if err != nil {
		c.Close()
		return nil, err
	}
	return &remoteDaemon{c, info}, nil
}

// reachDaemon fails at once if the daemon is down. Later outages are waited out.
func (o DaemonOptions) reachDaemon(ctx context.Context) (*remoteDaemon, error) {
	c, err := o.needDaemon(ctx)
	if err != nil {
		return nil, err
	}
	return greet(ctx, c)
}

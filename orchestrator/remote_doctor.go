package orchestrator

import (
	"context"
	"fmt"

	"github.com/sequester/sequester/isolation"
)

// checkDaemon returns the daemon too, if one answers.
func (o DaemonOptions) checkDaemon(ctx context.Context) (isolation.Check, *remoteDaemon) {
	c, err := o.findDaemon(ctx)
	if c == nil {
		return check("daemon", "none is running, so each command does its own work", err), nil
	}
	defer c.Close()
	daemon, err := greet(ctx, c)
	if err != nil {
		return check("daemon", "", err), nil
	}
	info := daemon.info
	found := check("daemon", fmt.Sprintf("version %s answers at %s, and knows you as %s with the role %s; jobs: %d running, %d queued",
		info.Version, c, info.Caller.Name, info.Caller.Role, info.Running, info.Queued), nil)
	if info.Draining {
		found.Status, found.Cure = isolation.Warn, []string{"it is stopping, and takes no new jobs"}
	}
	return found, daemon
}

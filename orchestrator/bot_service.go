package orchestrator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/internal/userland"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/lease"
	"github.com/sequester/sequester/orchestrator/internal/supervise"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ErrServiceCrashed marks the end of a bot's service that is worth starting again.
var ErrServiceCrashed = supervise.ErrCrashed

// RunBotService runs one of a bot's services until ctx ends, and tells systemd when it is
// ready. The lines given to show are untrusted. If show is slow, some are left out.
func RunBotService(ctx context.Context, name, service string, show func(line string)) error {
	out, finish := showOutput(show)
	defer finish()
	tell := func(state string) { _, _ = systemd.SdNotify(false, state) } // systemd gives up on a service that it does not hear.
	err := botService(name, service, out).Run(ctx, func(int) { tell(systemd.SdNotifyReady) })
	if err != nil {
		tell("STATUS=" + safetext.Clip(safetext.Line(err.Error()), 500))
	}
	return err
}

// showOutput feeds show in the background. finish gives it a moment for the last lines.
func showOutput(show func(line string)) (out *supervise.Output, finish func()) {
	out = supervise.NewOutput()
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		for line := range out.Lines() {
			show(line)
		}
	}()
	return out, func() {
		out.Close()
		select {
		case <-shown:
		case <-time.After(2 * time.Second):
		}
	}
}

// botService reads the declaration anew at each start. What the service prints follows a
// bar, and so cannot pass for our own words, which follow a colon.
func botService(name, service string, out *supervise.Output) supervise.Service {
	return supervise.Service{Name: service, Run: func(ctx context.Context, ready func(pid int)) error {
		name, err := bot.ParseName(name)
		if err != nil {
			return err
		}
		if strings.EqualFold(service, bot.Gateway) {
			return holdLease(ctx, name, out, ready)
		}
		return runOutsideServer(ctx, name, service, out, ready)
	}}
}

// localDaemon returns nil if none runs. A bot's files are on this machine, so no other will do.
func localDaemon(ctx context.Context) (*client.Client, error) {
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	return client.FindLocal(ctx, state)
}

// botOwner asks that daemon too, whichever the environment names.
func botOwner(onWait func()) Owner {
	return Owner{LedgerOptions: LedgerOptions{DaemonOptions: DaemonOptions{localOnly: true}, OnWait: onWait}}
}

// holdLease has the daemon run a bot's gateway.
func holdLease(ctx context.Context, name string, out *supervise.Output, ready func(pid int)) error {
	c, err := localDaemon(ctx)
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		return err
	case c == nil:
		return supervise.Crash("%w", problem.Refused("no daemon is running").Hint("start one with `sequester serve`, or use `sequester bot up %s`", name))
	}
	defer c.Close()

	asked := wire.Lease{Bot: name, ID: rand.Text()}
	held, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	var running atomic.Bool
	// Hanging up would stop the gateway too, but this way its last words and its end are seen.
	defer context.AfterFunc(ctx, func() {
		defer hangUp()
		patient, cancel := context.WithTimeout(held, lease.Grace+5*time.Second)
		defer cancel()
		if running.Load() {
			if _, err := client.Do[wire.Lease](patient, c, http.MethodPost, endLeaseRoute, asked); err == nil {
				<-patient.Done()
			}
		}
	})()
	err = client.Stream(held, c, leaseRoute, asked, func(e wire.LeaseEvent) error {
		switch {
		case e.Ready != nil && running.CompareAndSwap(false, true):
			ready(e.Ready.PID)
		case e.Output != nil:
			out.Add(name + "/" + bot.Gateway + " | " + *e.Output)
		case e.Crashed != "":
			return supervise.Crash("%s", e.Crashed)
		}
		return nil
	})
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil, errors.Is(err, client.ErrUnreachable), errors.Is(err, wire.ErrDraining), errors.Is(err, wire.ErrOverQuota):
		return supervise.Crash("%w", cmp.Or(err, errors.New("the daemon ended the lease")))
	}
	return err
}

func findService(d *bot.Declaration, name string) (bot.Service, error) {
	for _, s := range d.Services() {
		if strings.EqualFold(s.Name, name) {
			return s, nil
		}
	}
	return bot.Service{}, problem.Input("%s has no service %.60q", d.Name, name).Hint("it has: %s", strings.Join(serviceNames(d.Services()), ", "))
}

func serviceNames(services []bot.Service) (names []string) {
	for _, s := range services {
		names = append(names, s.Name)
	}
	return names
}

// runOutsideServer runs an MCP server with no sandbox, as this user.
func runOutsideServer(ctx context.Context, name, service string, out *supervise.Output, ready func(pid int)) error {
	d, err := provisionedBot(name)
	if err != nil {
		return err
	}
	server, err := findService(d, service)
	if err != nil {
		return err
	}
	// Whatever held the port would be taken for the server, and be given to the bot.
	if err := supervise.CheckPortFree(ctx, server.Port); err != nil {
		return problem.Refused("port %d is not free for the MCP server: %w", server.Port, err).
			Hint("`sequester bot status %s` tells whether the bot runs already; else stop what listens there, or declare another port", name)
	}
	folder := filepath.Join(d.Places().State, "servers", server.Name)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	env, secrets, err := serverEnvironment(d, server.Server, folder)
	if err != nil {
		return err
	}
	printed := out.Writer(name+"/"+server.Name+" | ", secrets...)
	defer printed.Close()
	return supervise.Program{
		Path: server.Command[0], Args: server.Command[1:], Env: env, Dir: folder, Output: printed, Start: 2 * time.Minute, Stop: 10 * time.Second,
		Answers: func(ctx context.Context) bool { return supervise.PortAnswers(ctx, server.Port) },
	}.Run(ctx, func(pid int) {
		if supervise.PortIsWideOpen(ctx, server.Port) {
			out.Add(fmt.Sprintf("%s/%s: warning: other machines can reach port %d; have the server listen on 127.0.0.1 alone", name, server.Name, server.Port))
		}
		ready(pid)
	})
}

// serverEnvironment also returns the values of the secrets that are in it.
func serverEnvironment(d *bot.Declaration, server bot.Server, folder string) (env, values []string, err error) {
	env = userland.WithDefaults(slices.Clone(server.Env), "HOME="+folder, "PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8")
	secrets, err := findSecrets("")
	if err != nil {
		return nil, nil, err
	}
	for _, variable := range slices.Sorted(maps.Keys(server.Secrets)) {
		value, err := secrets.Reveal(d.Name, server.Secrets[variable], server.Name)
		if err != nil {
			return nil, nil, err
		}
		env, values = append(env, variable+"="+value), append(values, value)
	}
	return env, values, nil
}

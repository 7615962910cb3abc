package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const notOwnerHint = "to wire a host to an authority that is elsewhere or someone else's, pass --authority with the address of its actors' door"

// findAuthority gives the identity its address.
func (w *wirer) findAuthority(ctx context.Context, step *WireStep) (err error) {
	if w.choices.Outside = w.choices.Outside || w.Authority != ""; w.choices.Outside {
		return w.findOutside(ctx, step)
	}

	c, err := DaemonOptions{}.findDaemon(ctx)
	switch {
	case err != nil:
		return problem.Refused("%w", err).Hint(notOwnerHint)
	case c == nil && w.Check:
		return problem.Refused("no daemon is running, so every tool is denied").Hint("start it with `sequester serve`")
	case c == nil:
		if c, err = startDaemon(ctx, w.choices.Program, step); err != nil {
			return err
		}
	case strings.Contains(c.String(), "://"):
		c.Close()
		return problem.Input("%s names a daemon on the network", client.AddressVariable).Hint(notOwnerHint)
	case w.stored == nil:
		step.did("it runs at %s", c)
	default:
		step.matches(c.String())
	}
	defer c.Close()

	providers, err := client.Do[actor.Providers](ctx, c, http.MethodPost, listProviders().path, struct{}{})
	if errors.Is(err, wire.ErrForbidden) {
		return problem.Refused("%w", err).Hint(notOwnerHint)
	} else if err != nil {
		return err
	}
	w.providers = providers.Providers
	door, err := client.Do[actor.Door](ctx, c, http.MethodPost, doorRoute, struct{}{})
	if err != nil {
		return err
	}
	w.identity.Socket, w.identity.URL = door.Socket, door.URL
	return w.trustDoor()
}

// trustDoor prefers the flag to the CA that is on file, and that to the environment's.
func (w *wirer) trustDoor() (err error) {
	w.identity.CAFile, err = doorCA(cmp.Or(w.CAFile, w.identity.CAFile), w.identity.URL)
	return err
}

func (w *wirer) findOutside(ctx context.Context, step *WireStep) (err error) {
	if w.Authority != "" {
		at, err := Agent{Authority: w.Authority, CAFile: w.CAFile, AllowHTTP: w.AllowHTTP}.address()
		if err != nil {
			return err
		}
		// Whoever is shown a token can use it wherever its key is paired.
		if was := w.identity.Address(); w.stored != nil && at.String() != was.String() {
			return problem.Input("%s is wired to the authority at %s", w.Name, was).Hint("run `sequester unwire %s --name %s` first", w.Host, w.Name)
		}
		w.identity.Socket, w.identity.URL = at.Socket, at.URL
	}
	if err := w.trustDoor(); err != nil {
		return err
	}
	switch _, err = whoIs(ctx, w.identity); {
	case err == nil:
		step.matches(w.identity.Address().String())
	case errors.Is(err, actor.ErrUnknown), errors.Is(err, actor.ErrPending):
		step.did("it answers at %s", w.identity.Address())
	default:
		return err
	}
	return nil
}

var errDaemonEnded = errors.New("the daemon ended as it started")

// startDaemon settles for one without reviews on a machine that cannot run them.
func startDaemon(ctx context.Context, program string, step *WireStep) (*client.Client, error) {
	c, err := detachDaemon(ctx, step, program, "serve")
	if errors.Is(err, errDaemonEnded) {
		c, err = detachDaemon(ctx, step, program, "serve", "--actors-only")
		step.note("it runs with --actors-only, and its log says why it cannot run reviews")
	}
	step.note("it does not start again after a reboot; docs/wiring.md tells how to make it a service")
	return c, err
}

// detachDaemon leaves one running in a session of its own, and waits until it answers.
func detachDaemon(ctx context.Context, step *WireStep, program string, args ...string) (*client.Client, error) {
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	if err := state.Make(); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(state.DaemonLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	daemon := exec.CommandContext(context.WithoutCancel(ctx), program, args...)
	daemon.Dir, daemon.Stdout, daemon.Stderr, daemon.SysProcAttr = "/", log, log, &syscall.SysProcAttr{Setsid: true}
	if os.Getenv("SEQUESTER_HOME") != "" { // It may be relative.
		daemon.Env = append(os.Environ(), "SEQUESTER_HOME="+string(state))
	}
	if err := daemon.Start(); err != nil {
		return nil, problem.Refused("start the daemon: %w", err).Hint("start it with `sequester serve`")
	}
	ended := make(chan error, 1)
	go func() { ended <- daemon.Wait() }()

	const longestStart = 5 * time.Minute // The first one collects the files of agent programs.
	for deadline := time.After(longestStart); ; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-deadline:
			return nil, problem.Refused("the daemon, process %d, does not answer", daemon.Process.Pid).Hint("read %s", log.Name())
		case err := <-ended:
			return nil, problem.Refused("%w: %v", errDaemonEnded, err).Hint("the reason is at the end of %s", log.Name())
		case <-time.After(25 * time.Millisecond):
		}
		if c, err := client.FindLocal(ctx, state); c != nil || err != nil {
			step.did("started as process %d, with its log in %s", daemon.Process.Pid, log.Name())
			return c, err
		}
	}
}

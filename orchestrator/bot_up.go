package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/supervise"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// ActAsInit makes a command fit to be a container's process 1. If this is process 1, it
// runs the command again as a child, reaps orphans, and returns the child's exit code.
func ActAsInit(ctx context.Context) (acted bool, code int, err error) {
	if os.Getpid() != 1 {
		return false, 0, nil
	}
	code, err = supervise.ActAsInit(ctx)
	return true, code, err
}

func upSocket(places bot.Places) supervise.Remote {
	return supervise.Remote(filepath.Join(places.State, "up.sock"))
}

// BotsUp runs bots' services, with a daemon if none runs, until ctx ends. A bot that is
// refused leaves the others running; once none is left, the refusals are the error.
// show is as for RunBotService.
func BotsUp(ctx context.Context, names []string, show func(line string)) error {
	var bots []*bot.Declaration
	for _, name := range names {
		d, err := readyBot(name, "")
		if err != nil {
			return err
		}
		if err := needStopped(ctx, d); err != nil {
			return err
		}
		if !slices.ContainsFunc(bots, func(other *bot.Declaration) bool { return other.Name == d.Name }) {
			bots = append(bots, d)
		}
	}
	out, finish := showOutput(show)
	defer finish()

	serving, stop := context.WithCancel(ctx)
	defer stop()
	stopDaemon, err := superviseDaemon(serving, out, stop)
	if err != nil {
		return err
	}
	refusals := make([]error, len(bots))
	var all sync.WaitGroup
	for i, d := range bots {
		all.Go(func() {
			if err := keepUp(serving, d, out); err != nil {
				refusals[i] = fmt.Errorf("%s/%w", d.Name, err)
				if len(bots) > 1 {
					out.Add(fmt.Sprintf("%v; %s stays down", refusals[i], d.Name))
				}
			}
		})
	}
	all.Wait()
	if err := stopDaemon(); err != nil || ctx.Err() != nil {
		return err
	}
	return errors.Join(refusals...)
}

// needStopped fails if something else is in charge of the bot's services.
func needStopped(ctx context.Context, d *bot.Declaration) error {
	kind, _, services, err := findManager(ctx, d.Name)
	switch {
	case err != nil:
		return err
	case kind == managedByUp:
		return errRunByUp(d.Name)
	case slices.ContainsFunc(services, wire.BotService.Active):
		return problem.Refused("systemd is running %s already", d.Name).Hint("run `sequester bot uninstall %s` first", d.Name)
	}
	return nil
}

func errRunByUp(name string) error {
	return problem.Refused("`bot up` is running %s already", name).Hint("end that first")
}

func keepUp(ctx context.Context, d *bot.Declaration, out *supervise.Output) error {
	var services []supervise.Service
	for _, s := range d.Services() {
		services = append(services, botService(d.Name, s.Name, out))
	}
	chain := supervise.NewChain(services, func(service, text string) { out.Add(d.Name + "/" + service + ": " + text) })
	stopListening, err := chain.Listen(string(upSocket(d.Places())))
	if err != nil {
		return fmt.Errorf("up: %w", err)
	}
	defer stopListening()
	return chain.Run(ctx)
}

// superviseDaemon returns once a daemon answers, and starts one whenever none does. That one
// outlasts ctx, so that the bots can stop first, and lost is called if it ends for good.
func superviseDaemon(ctx context.Context, out *supervise.Output, lost func()) (stop func() error, err error) {
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	self, err := bot.Program()
	if err != nil {
		return nil, err
	}
	printed := out.Writer("daemon | ")
	program := supervise.Program{
		Path: self, Args: []string{"serve", "--actors-only"}, Env: os.Environ(), Output: printed, Start: 5 * time.Minute, Stop: time.Minute,
		Answers: func(context.Context) bool { return state.DaemonStays() },
	}
	answers, ended := make(chan struct{}), make(chan struct{})
	var answered, borrowed atomic.Bool
	answer := func() {
		if !answered.Swap(true) {
			close(answers)
		}
	}
	run := func(ctx context.Context, ready func(int)) error {
		borrowed.Store(true)
		if err := outlastDaemon(ctx, answer); err != nil || ctx.Err() != nil {
			return err
		}
		borrowed.Store(false)
		err := program.Run(ctx, func(pid int) {
			ready(pid)
			answer()
		})
		if err != nil && !answered.Load() {
			return problem.Refused("it did not start: %v", err).Hint("its own words are above") // No restart cures this crash.
		}
		return err
	}
	chain := supervise.NewChain([]supervise.Service{{Name: "daemon", Run: run}}, func(service, text string) {
		if !borrowed.Load() {
			out.Add(service + ": " + text)
		}
	})

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var refusal error
	go func() {
		defer close(ended)
		defer lost()
		refusal = chain.Run(life)
	}()
	select {
	case <-answers:
	case <-ctx.Done():
	}
	return func() error {
		end()
		<-ended
		return refusal
	}, nil
}

// outlastDaemon calls answers each second for as long as a daemon does, such as another `up`'s.
func outlastDaemon(ctx context.Context, answers func()) error {
	for {
		switch c, err := localDaemon(ctx); {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // It was asked to stop.
		case c == nil:
			return err
		}
		answers()
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

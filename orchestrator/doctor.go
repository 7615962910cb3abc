package orchestrator

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// Doctor checks all that a review needs, and names a cure for what is wrong. It
// contacts no provider. A daemon that is named needs nothing here but git.
func Doctor(ctx context.Context, choices Choices, options LedgerOptions) []isolation.Check {
	answers, daemon := options.checkDaemon(ctx)
	checks := []isolation.Check{checkGit(), answers}
	if answers.Status == isolation.Fail || daemon != nil && daemon.Named() {
		return checks
	}

	settings, err := choices.load()
	if err != nil {
		checks = append(checks, check("config", "", err))
	} else {
		checks = append(checks, check("config", fmt.Sprintf("the host is %s; settings go in %s", settings.Host, settings.Path), nil))
		for _, member := range settings.Members() {
			if daemon != nil { // It has its own keys and PATH.
				break
			}
			model := member.Model
			checks = append(checks, check("provider", fmt.Sprintf("%s at %s", model.Upstream.Model, model.Upstream.BaseURL), model.Key.Check()))
			if model.Outside != nil {
				checks = append(checks, checkHost(ctx, member))
			}
		}
	}

	if daemon == nil {
		checks = append(checks, options.checkLedger(ctx))
	}

	checks = append(checks, isolation.Diagnose(ctx)...)
	if settings != nil {
		_, err := Probe(ctx, choices)
		checks = append(checks, check("probes", "they admit a sound sandbox and refuse a leaky one", err))
	}
	return checks
}

func (o LedgerOptions) checkLedger(ctx context.Context) isolation.Check {
	var entries uint64
	err := o.with(ctx, func(j *journal.Journal) error {
		entries = j.Ledger().Size()
		return nil
	})
	return check("ledger", fmt.Sprintf("it opens; entries: %d", entries), err)
}

func checkHost(ctx context.Context, settings *config.Settings) isolation.Check {
	state, err := home.FindState()
	if err == nil {
		err = state.Make()
	}
	if err != nil {
		return check(settings.Host, "", err)
	}
	runtime, err := openRuntime(ctx, state, settings)
	if err != nil {
		return check(settings.Host, "", err)
	}
	defer runtime.Close()
	found := check(settings.Host, fmt.Sprintf("version %s, runtime %s", runtime.Version, runtime.Digest), nil)
	if !settings.Model.Outside.Tested(runtime.Version) {
		found.Status, found.Cure = isolation.Warn, []string{"this version was never tested; it can review only if its hook checks in"}
	}
	return found
}

func checkGit() isolation.Check {
	path, err := exec.LookPath("git")
	if err != nil {
		err = problem.Refused("git is not on PATH").Hint("install git")
	}
	return check("git", path, err)
}

func check(name, healthy string, err error) isolation.Check {
	if err != nil {
		return isolation.Check{Name: name, Status: isolation.Fail, Detail: err.Error(), Cure: problem.Hints(err)}
	}
	return isolation.Check{Name: name, Status: isolation.OK, Detail: healthy}
}

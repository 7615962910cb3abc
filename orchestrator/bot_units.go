package orchestrator

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/userunits"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const installedName = "installed.json"

// botUnits are those that install has put in place for a bot.
type botUnits struct {
	*userunits.Record
	bot string
}

func findUnits(name string) (botUnits, error) {
	places, err := bot.PlacesOf(name)
	if err != nil {
		return botUnits{}, err
	}
	record, err := userunits.ReadRecord(filepath.Join(places.State, installedName))
	return botUnits{record, name}, err
}

func (u botUnits) unitOf(service string) string { return bot.UnitPrefix(u.bot) + service + ".service" }

func (u botUnits) serviceOf(unit string) string {
	return strings.TrimSuffix(strings.TrimPrefix(unit, bot.UnitPrefix(u.bot)), ".service")
}

// inOrder returns the files as the declaration orders their services: by name, and the gateway last.
func (u botUnits) inOrder() []string {
	return slices.SortedFunc(slices.Values(u.Paths()), func(a, b string) int {
		key := func(path string) string {
			if service := u.serviceOf(filepath.Base(path)); service != bot.Gateway {
				return service
			}
			return "\xff"
		}
		return strings.Compare(key(a), key(b))
	})
}

// Services has none for units that are only staged, where no manager runs.
func (u botUnits) Services(ctx context.Context) (services []wire.BotService, err error) {
	if len(u.Files) == 0 || userunits.Reach(ctx) != nil {
		return nil, nil //nolint:nilerr // Then systemd runs none of them.
	}
	var names []string
	for _, path := range u.inOrder() {
		names = append(names, filepath.Base(path))
	}
	units, err := userunits.Show(ctx, names...)
	for _, unit := range units {
		services = append(services, wire.BotService{Name: u.serviceOf(unit.Name), State: unit.State, PID: unit.PID, Detail: unit.Detail})
	}
	return services, err
}

func (u botUnits) Restart(ctx context.Context, services []string) error {
	for _, service := range slices.Backward(services) {
		if err := userunits.Do(ctx, "stop", u.unitOf(service)); err != nil {
			return err
		}
	}
	for _, service := range services {
		if err := startUnit(ctx, u.unitOf(service)); err != nil {
			return err
		}
	}
	return nil
}

// startUnit returns once the unit says that it is ready.
func startUnit(ctx context.Context, name string) error {
	failure := userunits.Do(ctx, "start", name)
	units, err := userunits.Show(ctx, name)
	if err != nil || units[0].State == wire.ServiceRunning {
		return err
	}
	why := units[0].Detail
	if why == "" && failure != nil {
		why = failure.Error()
	}
	return problem.Refused("%s did not start, and is %s: %s", name, units[0].State, why).Hint("read `journalctl --user -u %s`", name)
}

// remove stops and deletes the chosen units, the gateway's first. One that somebody has
// changed is left, and is the error.
func (u botUnits) remove(ctx context.Context, chosen func(path string) bool) (removed []string, err error) {
	removed = []string{}
	paths := slices.DeleteFunc(u.inOrder(), func(path string) bool { return !chosen(path) })
	if len(paths) == 0 {
		return removed, nil
	}
	unreachable := userunits.Reach(ctx)
	var foreign error
	for _, path := range slices.Backward(paths) {
		switch {
		case u.Foreign(path):
			foreign = errors.Join(foreign, errForeignUnit(path))
			continue
		case unreachable == nil:
			err = userunits.Unload(ctx, path)
		case userunits.Enabled(path): // It may be running, under a manager that this shell cannot reach.
			err = unreachable
		}
		if err == nil {
			err = u.Drop(path)
		}
		if err != nil {
			return removed, err
		}
		removed = append(removed, path)
	}
	if unreachable == nil {
		err = userunits.Do(ctx, "daemon-reload")
	}
	return removed, errors.Join(err, foreign)
}

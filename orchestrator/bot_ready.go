package orchestrator

import (
	"errors"
	"slices"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
)

// provisionedBot is a declaration that provision has seen, and that nothing contradicts now.
func provisionedBot(name string) (*bot.Declaration, error) {
	d, err := bot.Checked(name, "")
	if err == nil {
		_, err = bot.Provisioned(d)
	}
	return d, err
}

// readyBot is provisionedBot, and wants all else for a start that shows without the ledger.
func readyBot(name, configPath string) (*bot.Declaration, error) {
	d, err := bot.Checked(name, configPath)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadBots(configPath)
	if err != nil {
		return nil, err
	}
	if _, err := currentRecord(d, settings); err != nil {
		return nil, err
	}
	if _, err := d.Mounts(); err != nil {
		return nil, err
	}
	secrets, err := findSecrets(configPath)
	if err != nil {
		return nil, err
	}
	destinations := secretDestinations(d)
	for _, name := range d.Secrets {
		if err := secrets.Check(d.Name, name, destinations[name]...); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// checkBot adds to readyBot what only the keeper knows: the actor, and the key as it sees it.
func (o *office) checkBot(name string) error {
	d, err := readyBot(name, o.config)
	if err != nil {
		return err
	}
	record, err := bot.Provisioned(d)
	if err != nil {
		return err
	}
	if err := o.checkActor(record); err != nil {
		return err
	}
	provider, err := o.providers.Find(d.Provider)
	if err != nil {
		return err
	}
	if described := describeProvider(provider); !described.HasKey {
		return problem.Refused("the daemon cannot call %s: %s", d.Provider, described.Problem).Hint("run `sequester key add %s`", d.Provider)
	}
	return nil
}

// currentRecord is bot.Provisioned, and also fails if the config has moved on.
func currentRecord(d *bot.Declaration, settings *config.Bots) (*bot.Record, error) {
	record, err := bot.Provisioned(d)
	if pin := settings.Toolchains[d.Toolchain]; err == nil && pin != "" && pin != record.Toolchain {
		return nil, problem.Refused("the config now pins another toolchain %s", d.Toolchain).Hint("run `sequester bot provision %s`", d.Name)
	}
	return record, err
}

func (o *office) checkActor(record *bot.Record) error {
	name := record.Declaration.Name
	if info, err := o.Actor(name); errors.Is(err, actor.ErrNotFound) || err == nil && info.Key != record.Actor {
		return removedBot(name)
	}
	return nil
}

// secretDestinations returns where each secret is declared to go.
func secretDestinations(d *bot.Declaration) map[string][]string {
	declared := map[string][]string{}
	add := func(name, destination string) {
		declared[name] = slices.Compact(slices.Sorted(slices.Values(append(declared[name], destination))))
	}
	for _, service := range d.Egress.Services {
		endpoint, _ := service.Endpoint() // Decode has parsed it.
		add(service.Secret, endpoint.Origin())
	}
	for _, server := range d.Outside() {
		for _, name := range server.Secrets {
			add(name, broker.ServerDestination(server.Name))
		}
	}
	return declared
}

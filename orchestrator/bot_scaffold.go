package orchestrator

import (
	"cmp"
	"context"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
)

// ScaffoldOptions are the choices in a bot's first declaration. All but Name have defaults.
type ScaffoldOptions struct {
	Name, Provider, Model string
	TelegramUsers         []int64
	// Force replaces a declaration.
	Force bool
}

// Scaffolded is a declaration that was written.
type Scaffolded struct {
	Name string `json:"bot"`
	Path string `json:"file"`
	// Kept is where the one that it replaced is now.
	Kept string `json:"kept,omitempty"`
	// Notes say what the bot lacks, and Next are the commands that bring it online.
	Notes []string `json:"notes,omitempty"`
	Next  []string `json:"next_commands"`
}

// ScaffoldBot writes a declaration with safe defaults, which pins the host as it is installed.
func ScaffoldBot(ctx context.Context, options ScaffoldOptions) (*Scaffolded, error) {
	name, err := bot.ParseName(options.Name)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadBots("")
	if err != nil {
		return nil, err
	}
	starter := bot.Starter{Name: name, Host: bot.Hosts()[0], TelegramUsers: options.TelegramUsers}
	host := adapters.Lookup(starter.Host)
	if starter.Provider = host.APIs()[0]; bot.CheckProvider(starter.Host, settings.Provider, settings) == nil {
		starter.Provider = settings.Provider
	}
	starter.Provider = cmp.Or(strings.ToLower(options.Provider), starter.Provider)
	if err := bot.CheckProvider(starter.Host, starter.Provider, settings); err != nil {
		return nil, err
	}
	if starter.Model = cmp.Or(options.Model, settings.Providers[starter.Provider].Model); starter.Model == "" {
		return nil, problem.Input("the provider %s has no default model", starter.Provider).Hint("name one with --model")
	}
	made := &Scaffolded{Name: name}
	installed, err := adapters.Find(ctx, starter.Host)
	if starter.HostVersion = installed.Version; err != nil {
		starter.HostVersion, made.Notes = host.TestedVersion(), []string{withHints(err)}
	}
	d, kept, err := bot.Scaffold(starter, options.Force)
	if err != nil {
		return nil, err
	}
	if len(options.TelegramUsers) == 0 {
		made.Notes = append(made.Notes, "nobody can talk to it yet: list your Telegram user under egress.telegram")
	}
	made.Path, made.Kept, made.Next = d.Places().Declaration, kept, []string{"sequester key add " + d.Provider}
	for _, secret := range d.Secrets {
		made.Next = append(made.Next, "sequester secret add "+secret+" --bot "+name)
	}
	made.Next = append(made.Next, "sequester bot provision "+name, "sequester bot verify "+name, "sequester bot up "+name)
	return made, nil
}

func withHints(err error) string {
	return strings.Join(append([]string{err.Error()}, problem.Hints(err)...), "; ")
}

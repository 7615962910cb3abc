package orchestrator

import (
	"context"
	"os"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

// UninstallBot stops a bot's services and removes the units that InstallBot wrote. It needs
// no declaration, and leaves the daemon's unit and everything of the bot's own.
func UninstallBot(ctx context.Context, name string) (*BotInstallation, error) {
	name, err := bot.ParseName(name)
	if err != nil {
		return nil, err
	}
	places, err := bot.PlacesOf(name)
	if err != nil {
		return nil, err
	}
	units, err := findUnits(name)
	if err != nil {
		return nil, err
	}
	if len(units.Files) == 0 { // Only a name that is no bot's is a mistake.
		if _, err := os.Lstat(places.Declaration); err != nil {
			return nil, problem.Input("no bot named %s is installed or declared", name).Hint("`sequester bot fleet` lists the bots")
		}
	}
	removed, err := units.remove(ctx, func(string) bool { return true })
	return &BotInstallation{Name: name, Units: removed, WorkFolder: places.Folder}, err
}

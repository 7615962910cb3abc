package bot

import (
	"errors"
	"io/fs"
	"os"

	"github.com/sequester/sequester/internal/problem"
)

// LoadOrReserve is Load, but for a bot with no declaration it returns one that has only a
// name and a work folder, which is enough to hold the bot.
func LoadOrReserve(name string) (d *Declaration, declared bool, err error) {
	places, err := PlacesOf(name)
	if err != nil {
		return nil, false, err
	}
	if _, err := os.Lstat(places.Declaration); !errors.Is(err, fs.ErrNotExist) {
		d, err = Load(name)
		return d, true, err
	}
	if places.Folder == "" {
		return nil, false, problem.Input("there is no HOME to keep the work folder in").Hint("set HOME, or first declare the bot with a work_folder")
	}
	d = &Declaration{WorkFolder: places.Folder}
	if d.Name, err = ParseName(name); err != nil {
		return nil, false, err
	}
	if d.site, err = findSite(); err != nil {
		return nil, false, err
	}
	return d, false, nil
}

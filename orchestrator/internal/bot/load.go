package bot

import (
	"maps"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const maxFileBytes = 64 << 10

// Load reads a bot's declaration, and refuses one that contradicts itself. Whatever starts
// something needs Checked.
func Load(name string) (*Declaration, error) {
	r, err := read(name)
	if err != nil {
		return nil, err
	}
	return r.result()
}

// Parse is Load for a declaration that is in no file yet.
func Parse(name string, data []byte) (*Declaration, error) {
	name, err := ParseName(name)
	if err != nil {
		return nil, err
	}
	s, err := findSite()
	if err != nil {
		return nil, err
	}
	r, err := s.parse(name, data)
	if err != nil {
		return nil, err
	}
	return r.result()
}

// Checked is Load, and also refuses what the config, the file system or another bot
// contradicts at this moment. configPath is "" for the usual config.
func Checked(name, configPath string) (*Declaration, error) {
	settings, err := config.LoadBots(configPath)
	if err != nil {
		return nil, err
	}
	r, err := read(name)
	if err != nil {
		return nil, err
	}
	if err := r.checkSurroundings(settings); err != nil {
		return nil, err
	}
	return r.result()
}

// Listed is a declaration, or why it cannot be loaded.
type Listed struct {
	Name        string
	Declaration *Declaration
	Err         error
}

// All loads every declaration, in the order of their names.
func All() ([]Listed, error) {
	s, err := findSite()
	if err != nil {
		return nil, err
	}
	files, err := s.files()
	var all []Listed
	for _, name := range slices.Sorted(maps.Keys(files)) {
		d, err := Load(name)
		all = append(all, Listed{name, d, err})
	}
	return all, err
}

func read(name string) (*reading, error) {
	name, err := ParseName(name)
	if err != nil {
		return nil, err
	}
	s, err := findSite()
	if err != nil {
		return nil, err
	}
	files, err := s.files()
	switch paths := files[name]; {
	case err != nil:
		return nil, err
	case len(paths) == 0:
		err := problem.Input("there is no bot named %s in %s", name, s.declarations()).Hint("make one with `sequester bot scaffold %s`", name)
		if len(files) > 0 {
			err = err.Hint("the bots are %s", strings.Join(slices.Sorted(maps.Keys(files)), ", "))
		}
		return nil, err
	case len(paths) > 1:
		return nil, problem.Input("%s has more than one declaration: %s", name, strings.Join(paths, " and ")).Hint("keep only %s.yaml", name)
	}
	data, err := home.ReadUserFile("declaration", files[name][0], maxFileBytes)
	if err != nil {
		return nil, err
	}
	return s.parse(name, data)
}

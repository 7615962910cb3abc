package config

import "github.com/sequester/sequester/internal/reach"

// LoadRunEgress reads `run.egress`, whether or not the config chooses an agent program.
func LoadRunEgress(path string) (reach.Policy, error) {
	f, err := read(path)
	if err != nil {
		return reach.Policy{}, err
	}
	return f.runEgress()
}

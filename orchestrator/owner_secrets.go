package orchestrator

import (
	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

func (o *office) secrets() *broker.Secrets {
	return &broker.Secrets{Dir: o.dir, MasterKey: o.settings.KeyFile}
}

// findSecrets is for a process that does not keep the ledger, and so only reads them.
func findSecrets(configPath string) (*broker.Secrets, error) {
	settings, err := config.LoadAuthority(configPath)
	if settings == nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	return &broker.Secrets{Dir: state.Authority(), MasterKey: settings.KeyFile}, nil
}

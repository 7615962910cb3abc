package orchestrator

import (
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/internal/vault"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

// office is the authority over actors, with what it was opened from.
type office struct {
	*authority.Authority
	// config is the path of the config, if not the usual one.
	config    string
	settings  *config.Authority
	vault     *vault.Vault
	policy    *config.PolicyWatch
	providers *config.Providers
	log       *slog.Logger
	// dir holds the stored keys, and keys admits one change of them at a time.
	dir  string
	keys sync.Mutex
	// decisions counts those of this process.
	decisions *prometheus.CounterVec
}

// openOffice is for the process that holds the ledger.
func openOffice(state home.State, j *journal.Journal, configPath string, log *slog.Logger) (o *office, err error) {
	o = &office{config: configPath, dir: state.Authority(), log: log, decisions: newDecisionCounter()}
	// Rules that cannot be read deny every call, and must not keep the owner from revoking.
	if o.settings, err = config.LoadAuthority(configPath); o.settings == nil {
		return nil, err
	}
	o.policy = config.WatchPolicy(configPath, o.settings)
	if o.providers, err = config.OpenProviders(configPath); err != nil {
		return nil, err
	}
	if err := state.MakeAuthority(); err != nil {
		return nil, err
	}
	if o.vault, err = vault.Open(state.Authority(), o.settings.KeyFile); err != nil {
		return nil, err
	}
	o.Authority, err = authority.Open(authority.Options{Log: countedLog{j.ForAuthority(), o.decisions}, Vault: o.vault, Dir: state.Authority(), Policy: o.policy.Current, Logger: log})
	if err == nil && !j.Ledger().Sealed() {
		o.dismissRuns()
	}
	return o, err
}

package bot

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/probes"
)

const proofVersion, proofName = 1, "proof.json"

// Proof is what the probes found in one of a bot's sandboxes. The last one is kept to be shown.
// It admits nothing: each start is probed anew.
type Proof struct {
	Version int    `json:"version"`
	Bot     string `json:"bot"`
	// Declaration is the digest of the one that was probed.
	Declaration string        `json:"declaration"`
	Purpose     actor.Purpose `json:"purpose"`
	Time        time.Time     `json:"time"`
	// Entry is the last in the ledger that has these results.
	Entry    uint64 `json:"entry"`
	Admitted bool   `json:"admitted"`
	// Refusal and Hints say why not.
	Refusal string          `json:"refusal,omitempty"`
	Hints   []string        `json:"hints,omitempty"`
	Probes  []probes.Result `json:"probes"`
}

// Count returns how many probes had an outcome.
func (p *Proof) Count(outcome probes.Outcome) (n int) {
	for _, result := range p.Probes {
		if result.Outcome == outcome {
			n++
		}
	}
	return n
}

// Err returns the refusal, or nil if the sandbox was admitted.
func (p *Proof) Err() error {
	if p.Admitted {
		return nil
	}
	err := problem.Refused("%s", p.Refusal)
	for _, hint := range p.Hints {
		err = err.Hint("%s", hint)
	}
	return err
}

// KeepProof makes p the last one.
func (d *Declaration) KeepProof(p *Proof) error {
	p.Version, p.Bot, p.Declaration = proofVersion, d.Name, d.Digest()
	data, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	return wholefile.ReplaceDurably(filepath.Join(d.Places().State, proofName), append(data, '\n'), 0o600)
}

// LastProof returns nil for a bot that was never probed.
func LastProof(name string) (*Proof, error) {
	places, err := PlacesOf(name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(places.State, proofName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err := later.Version(path, data, proofVersion); err != nil {
		return nil, err
	}
	var proof Proof
	if err != nil || json.Unmarshal(data, &proof) != nil || proof.Version != proofVersion {
		return nil, problem.Refused("%s is damaged or cannot be read", path).Hint("run `sequester bot verify %s`", name)
	}
	return &proof, nil
}

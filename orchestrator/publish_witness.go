package orchestrator

import (
	"context"
	"fmt"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const witnessesForm = `it has a line "witness NAME KEY URL" for each witness, and a line "quorum NAME"`

// witnessTrust is the file that the config names. Its zero value has no witnesses.
type witnessTrust struct {
	path  string
	trust *receipt.Trust
}

func (o PublishOptions) witnessTrust() (witnessTrust, error) {
	path, err := config.LoadWitnesses(o.Config)
	if path == "" {
		return witnessTrust{}, err
	}
	text, err := home.ReadUserText("the witnesses' trust file", path, receipt.MaxTrustSize)
	if err != nil {
		return witnessTrust{}, err
	}
	trust, err := receipt.ParseTrust(text)
	if err != nil {
		return witnessTrust{}, problem.Input("%s: %w", path, err).Hint(witnessesForm)
	}
	if len(trust.Witnesses()) == 0 {
		return witnessTrust{}, problem.Input("%s names no witness", path).Hint(witnessesForm)
	}
	return witnessTrust{path, trust}, nil
}

// speakFor returns the trust in one log and these witnesses, and a client of them.
func (w witnessTrust) speakFor(key string, state home.State) (trust *receipt.Trust, client *witness.Client, err error) {
	if w.trust == nil {
		trust, err = receipt.ParseTrust(key)
	} else if trust, err = w.trust.WithLog(key); err == nil {
		err = state.Make()
	}
	if err != nil {
		return nil, nil, err
	}
	if client, err = witness.New(witness.Options{Trust: trust, Dir: state.Witnesses()}); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", w.path, err)
	}
	return trust, client, nil
}

func errNoWitnesses() *problem.Error {
	return problem.Input("this ledger has no witnesses").Hint("add `witnesses: FILE` to config.yaml; " + witnessesForm)
}

// WitnessOptions choose between a round and a look at the last one.
type WitnessOptions struct {
	PublishOptions
	// Status contacts no witness and does not wait for the ledger.
	Status bool
}

// WitnessLedger has the latest checkpoint cosigned, and says where each witness stands.
func WitnessLedger(ctx context.Context, options WitnessOptions) (report *witness.Report, err error) {
	err = options.borrow(ctx, "", func(log *borrowedLog) error {
		switch {
		case !log.HasWitnesses():
			return errNoWitnesses()
		case options.Status && log.status != nil:
			report = log.status
		case options.Status:
			report, err = log.Witnesses.Status(func() (uint64, error) { return ledger.ReadSize(log.dir) })
		default:
			report, err = log.Round(ctx)
		}
		return err
	})
	return report, err
}

// witnessedSizes asks each witness for the size that it holds of the own ledger,
// of which signedCheckpoint is any checkpoint. It has nothing new cosigned and does
// not open the ledger, which the caller may hold. With no witnesses both results
// are empty. If one holds another tree of that size, the error wraps tiles.ErrConflict.
func witnessedSizes(ctx context.Context, configPath string, signedCheckpoint []byte) (sizes map[string]uint64, unreachable []string, err error) {
	witnesses, err := PublishOptions{Config: configPath}.witnessTrust()
	if witnesses.trust == nil {
		return nil, nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, nil, err
	}
	key, err := ledger.ReadKey(state.Ledger())
	if err != nil {
		return nil, nil, err
	}
	_, client, err := witnesses.speakFor(key, state)
	if err != nil {
		return nil, nil, err
	}
	holdings, err := client.Holdings(ctx, signedCheckpoint)
	if err != nil {
		return nil, nil, err
	}
	sizes = map[string]uint64{}
	for _, h := range holdings {
		switch {
		case h.Fork:
			return nil, nil, fmt.Errorf("%w: the witness %q holds another tree of %d entries", tiles.ErrConflict, h.Name, h.Size)
		case h.Err != nil:
			unreachable = append(unreachable, h.Name)
		default:
			sizes[h.Name] = h.Size
		}
	}
	return sizes, unreachable, nil
}

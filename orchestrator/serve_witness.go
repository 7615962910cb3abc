package orchestrator

import (
	"context"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/witness"
	"github.com/sequester/sequester/orchestrator/internal/publish"
)

func (d *daemon) findWitnesses(configPath string) error {
	witnesses, err := PublishOptions{Config: configPath}.witnessTrust()
	if err != nil {
		return err
	}
	d.published = &publish.Log{}
	d.published.Trust, d.published.Witnesses, err = witnesses.speakFor(d.journal.Ledger().Key(), d.state)
	d.published.Source = noting{d.journal.Ledger(), d.published.Trust, d.state}
	return err
}

// witnessStatus tells where the witnesses stood after the last round, and asks none.
func (d *daemon) witnessStatus() (*witness.Report, error) {
	return d.published.Witnesses.Status(func() (uint64, error) { return d.journal.Ledger().Size(), nil })
}

// followWitnesses has each new checkpoint cosigned until ctx ends. No job waits for it.
func (d *daemon) followWitnesses(ctx context.Context) {
	if !d.published.HasWitnesses() {
		return
	}
	failing := map[string]bool{}
	publish.Follow(ctx, d.journal.Ledger().Size, func() (done bool) {
		report, err := d.published.Round(ctx)
		if ctx.Err() != nil {
			return true
		}
		if err != nil {
			d.log.Error("the witnesses could not be asked", "error", err)
			return false
		}
		done = true
		for _, w := range report.Witnesses {
			fails := w.Fault != "" || w.Conflict != ""
			switch {
			case w.Conflict != "":
				d.log.Error("a witness knows another tree", "witness", w.Name, "conflict", safetext.Clip(w.Conflict, 500))
			case fails && !failing[w.Name]:
				d.log.Warn("a witness does not cosign", "witness", w.Name, "fault", safetext.Clip(w.Fault, 500))
			case !fails && failing[w.Name]:
				d.log.Info("a witness cosigns again", "witness", w.Name)
			}
			failing[w.Name], done = fails, done && w.Fault == ""
		}
		return done
	})
}

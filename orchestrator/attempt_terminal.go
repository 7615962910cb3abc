package orchestrator

import (
	"context"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/berths"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
)

// reserveShell leaves room in a reviewer's boundary for a shell, which is put there only
// if a terminal opens.
func (j *job) reserveShell(boundary *isolation.Boundary) error {
	if j.berths == nil || j.settings.Model == nil {
		return nil
	}
	dir, err := j.workspace.MakeDir("shell")
	if err == nil {
		j.shell = toolchain.ReserveShell(boundary, dir)
	}
	return err
}

// offerTerminal is for as long as the model's Task Host runs.
func (j *job) offerTerminal() (withdraw func()) {
	recorder, hasLedger := j.attempt.(berths.Recorder)
	if !hasLedger {
		return func() {}
	}
	name := j.id
	if panel := j.evidence.SeatOf; panel != "" {
		name = panel + "/" + j.settings.Reviewer
	}
	return j.berths.Offer(berths.Place{Name: name, Identity: j.cell.Identity(), Recorder: recorder, Shell: j.openShell})
}

func (j *job) openShell(ctx context.Context, rows, cols uint16) (berths.PTY, error) {
	runtime, err := collectShell(ctx)
	if err != nil {
		return nil, err
	}
	defer runtime.Close()
	options, err := j.shell.Fill(ctx, runtime, isolation.TerminalOptions{Rows: rows, Cols: cols})
	if err != nil {
		return nil, err
	}
	return j.cell.OpenTerminal(ctx, options)
}

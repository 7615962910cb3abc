package orchestrator

import (
	"context"

	"github.com/sequester/sequester/orchestrator/internal/berths"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/report"
	"github.com/sequester/sequester/packets"
)

// engine runs jobs against one ledger: a single job for a command, or many at once
// for the daemon.
type engine struct {
	state home.State
	// journal waits until the ledger is open.
	journal func() (*journal.Journal, error)
	// shared is true if other jobs run too, so that one may have to wait its turn.
	shared bool
	// conceal, if set, takes this machine's paths out of a text.
	conceal func(string) string
	// berths is nil unless this is a daemon that offers terminals.
	berths *berths.Registry
	// crew is nil unless this is a daemon that has workers.
	crew *crew
}

// order is a request for one job. Whoever made it has checked the asker's rights.
type order struct {
	id       string
	settings *config.Settings
	// source says where git finds the change. The job chooses its ScratchDir.
	source packets.ResolveOptions
	// repository and lineage, if set, are names in place of those that git suggests.
	repository, lineage string
	// submitter, if set, keeps this asker's lineages apart from everyone else's.
	submitter string
	// snapshot says that the commit was made of uncommitted changes elsewhere.
	snapshot bool
	// assignment, if set, is the digest of one that the owner has handed over.
	assignment string
	// packet, if set, is the path of an uploaded packet's archive, which stands in for source.
	packet string
	// again spends an attempt where a stored verdict would be returned.
	again bool
	// progress is told each step, from any goroutine.
	progress func(step string)
}

// outcome is a verdict that is in the ledger, and how one order came by it.
type outcome struct {
	*journal.Record
	// report names the files in the state folder.
	report report.Report
	diff   string
}

// review fails only for bad input, or a state folder that cannot be written. Once
// there is a packet, any other failure is a verdict. Ending ctx cancels the job on
// the record, or interrupts it if the cause is evidence.ErrInterrupted.
func (e engine) review(ctx context.Context, o order) (*outcome, error) {
	j, err := e.newJob(o)
	if err != nil {
		return nil, err
	}
	ctx, j.early.cancel = context.WithCancel(ctx)
	j.openEarly(ctx)
	defer j.close()

	record, err := j.review(ctx)
	if err != nil {
		return nil, err
	}
	return j.fileWithOwner(j.outcome(record)), nil
}

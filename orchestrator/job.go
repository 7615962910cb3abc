package orchestrator

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/brief"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
	"github.com/sequester/sequester/packets"
)

const maxLineageBytes = 255

// job is one request for a review. Each step fills in the fields after those
// of the step before.
type job struct {
	engine
	order
	workspace *home.Workspace
	packetDir string
	early     headStart

	candidate *packets.Candidate
	packet    *packets.Packet
	diff      string
	evidence  *evidence.Evidence
	journal   *journal.Journal
	endTurn   func()
	stored    bool
	assigned  *journal.Assigned
	brief     *brief.Brief
	cell      *cell
	shell     *toolchain.SpareShell
	attempt   attempt
	rig       rig
	// writeCommit writes every file of the commit, for a test that is given those.
	writeCommit func(context.Context, io.Writer) error
	leaveRoom   func()
	// seats are the members of its panel, if it has one.
	seats []*job
}

func checkLineage(name string) error {
	if len(name) > maxLineageBytes || safetext.Line(name) != name {
		return problem.Input("the lineage name is not one line of at most %d bytes", maxLineageBytes).
			Hint("name it after the branch or the pull request, such as pr-123")
	}
	return nil
}

func (e engine) newJob(o order) (j *job, err error) {
	j = &job{engine: e, order: o, endTurn: func() {}, leaveRoom: func() {}}
	if j.workspace, err = j.state.NewWorkspace(); err != nil {
		return nil, err
	}
	if j.packetDir, err = j.workspace.MakeDir("packet"); err != nil {
		j.workspace.Close()
		return nil, err
	}
	return j, nil
}

func (j *job) close() {
	j.endTurn()
	j.early.close()
	j.closeSeats()
	j.leaveRoom()
	if j.candidate != nil {
		_ = j.candidate.Close()
	}
	j.workspace.Close()
}

func (j *job) resolveCommit(ctx context.Context) (err error) {
	if j.order.packet != "" {
		return j.takeUpload()
	}
	j.progress("resolving the commit")
	j.source.ScratchDir = j.workspace.Path()
	j.candidate, err = packets.Resolve(ctx, j.source)
	j.writeCommit = j.candidate.WriteCopy
	return err
}

func (j *job) buildPacket(ctx context.Context) (err error) {
	uploaded := j.order.packet != ""
	if !uploaded {
		j.progress("building the packet")
		j.packet, err = packets.Build(ctx, j.candidate, packets.BuildOptions{
			Dir: j.packetDir, CacheDir: j.state.Cache(), Filter: j.settings.Filter, Private: true,
		})
	}
	if err == nil {
		err = j.readDiff()
	}
	if err != nil {
		return err
	}

	c, repository := j.candidate, cmp.Or(j.repository, j.settings.RepositoryName(j.candidate))
	j.evidence = &evidence.Evidence{
		Format: evidence.Format, Job: j.id, Salt: journal.NewSalt(),
		Candidate: evidence.Candidate{
			Repository: repository, Commit: c.Commit, Tree: c.Tree, Base: c.Base, Content: j.packet.Content, Worktree: c.Worktree || j.snapshot,
		},
		Lineage: evidence.Lineage{Name: lineageName(repository, cmp.Or(j.lineage, c.Branch), c.Base), Submitter: j.submitter},
		Policy:  j.settings.Policy(),
		Packet:  evidence.Describe(j.packet),
	}
	if uploaded {
		j.evidence.Admission.Uploaded, j.evidence.Lineage.Submitter = true, j.uploader()
	}
	return nil
}

func (j *job) readDiff() error {
	diff, err := os.ReadFile(filepath.Join(j.packet.Dir, packets.DiffName))
	j.diff = string(diff)
	return err
}

// lineageName falls back on the base where the change has no name of its own.
func lineageName(repository, name, base string) string {
	if name == "" {
		return repository + "@" + cmp.Or(base, "none")
	}
	return repository + "#" + strings.TrimPrefix(name, "refs/heads/")
}

func (j *job) openJournal(context.Context) (err error) {
	if j.journal, err = j.engine.journal(); err != nil {
		return err
	}
	return j.journal.CheckUnsealed()
}

func (j *job) takeTurn(ctx context.Context) error {
	if !j.settings.ByModel() {
		return nil
	}
	endTurn, err := j.journal.TakeTurn(ctx, j.evidence, func() { j.progress("waiting for another review of the same content or lineage") })
	if err == nil {
		j.endTurn = endTurn
	}
	return err
}

// storedVerdict returns nil when the job needs a run of its own.
func (j *job) storedVerdict() (record *journal.Record, err error) {
	if !j.settings.ByModel() || j.again {
		return nil, nil
	}
	record, err = j.journal.Stored(j.evidence)
	j.stored = record != nil
	return record, err
}

// fail puts a step's failure in the evidence.
func (j *job) fail(ctx context.Context, code evidence.Code, err error) {
	if ctx.Err() != nil {
		j.evidence.Stop(ctx)
		return
	}
	j.evidence.Fail(code, err)
}

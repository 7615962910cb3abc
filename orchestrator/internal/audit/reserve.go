package audit

import (
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/probes"
)

// checksHost is the one Task Host that is no model.
const checksHost = "checks"

func (p *replay) probes(e *entry.Probes) { p.useIdentity(e.Identity) }

func (p *replay) useIdentity(identity string) {
	if used := p.identities.peek(identity); used != nil {
		p.violate(IdentityOnce, "the sandbox identity %s was used in entry %d", identity, *used)
		return
	}
	*p.identities.at(identity) = p.index
}

func (p *replay) attempt(e *entry.Attempt) {
	p.checkProbes(e)
	if !p.isNewJob(e.Job, p.index) {
		return
	}
	j := &job{Lineage: e.Lineage, Facts: facts{
		Repo: e.Repo, Commit: e.Commit, Tree: e.Tree, Base: e.Base, Content: e.Content, Packet: e.Packet, Policy: e.Policy,
		Attempt: e.Attempt, Round: e.Round, Basis: receipt.BasisNone,
	}}
	if c := p.contents.peek(e.Content); c != nil {
		j.AuthorDue = c.Authored
	}
	p.checkAdmitted(e)
	kind := KindChecks
	if e.Attempt > 0 {
		kind, j.Facts.Basis = KindAttempt, receipt.BasisModel
		p.checkOrigin(e)
		p.count(e)
		p.checkChange(e.Job, j.Facts)
	}
	if e.Attempt > 0 && e.Host == entry.PanelHost {
		j.Facts.Basis, j.Tally = receipt.BasisPanel, &tally{}
	}
	if byModel := e.Host != checksHost; byModel != (e.Attempt > 0) || byModel != (e.Round > 0) || byModel != (e.Lineage != "") {
		p.violate(Counted, "job %s has the host %s, but attempt %d and round %d; a model's job has both and a lineage, and no other has", e.Job, e.Host, e.Attempt, e.Round)
	}
	j.place = p.list.add(p.index, Job{
		ID: e.Job, Kind: kind, Time: moment(e.Time), Commit: e.Commit, Content: e.Content, Lineage: e.Lineage,
		Host: e.Host, Worker: p.workerOf(e.Job), Attempt: e.Attempt, Round: e.Round, Open: true,
	})
	p.jobs.put(e.Job, j)
	p.totals.Jobs++
	p.totals.Open++
}

func (p *replay) isNewJob(id string, at uint64) bool {
	used := p.jobs.peek(id)
	if used != nil {
		p.violateAt(at, JobOnce, "job %s was used in entry %d", id, used.Start)
	}
	return used == nil
}

// checkProbes knows only the probes that every policy requires.
func (p *replay) checkProbes(e *entry.Attempt) {
	found, ok := p.previous.(*entry.Probes)
	if !ok || found.Job != e.Job || found.Identity != e.Identity {
		p.violate(ProbesPassed, "the entry before the attempt of job %s is not the probes of its sandbox", e.Job)
		return
	}
	if err := probes.Admit(resultsOf(found.Probes), nil); err != nil {
		p.violate(ProbesPassed, "job %s ran, though %s", e.Job, safetext.Clip(err.Error(), 400))
	}
}

func resultsOf[T ~string](found []T) []probes.Result {
	results := make([]probes.Result, len(found))
	for i, probe := range found {
		name, outcome := entry.Probe(probe).Split()
		results[i] = probes.Result{Name: name, Outcome: probes.Outcome(outcome), Detail: "by the log"}
	}
	return results
}

func (p *replay) count(e *entry.Attempt) {
	c, l := p.contents.at(e.Content), p.lineages.at(e.Lineage)
	if c.Running != "" {
		p.violate(OneAtATime, "job %s began while job %s was reviewing the same content", e.Job, c.Running)
	}
	if e.Attempt != c.Attempts+1 {
		p.violate(Counted, "job %s is attempt %d on its content, where %d was next", e.Job, e.Attempt, c.Attempts+1)
	}
	if e.Round != l.Rounds+1 {
		p.violate(Counted, "job %s is round %d of its lineage, where %d was next", e.Job, e.Round, l.Rounds+1)
	}
	c.Running, c.Attempts, l.Rounds = e.Job, e.Attempt, e.Round
	p.totals.Attempts++
}

// checkChange holds a log to what git fixes: a commit has one tree, and a tree and
// a base have one content. A new digest would otherwise shed a change's objections.
func (p *replay) checkChange(id string, f facts) {
	if first := p.firstNamed(p.trees, f.Commit, f.Tree); first.Digest != f.Tree {
		p.violate(SameChange, "job %s gives commit %s another tree than entry %d did", id, f.Commit, first.Entry)
	}
	if first := p.firstNamed(p.changes, f.Tree+" "+f.Base, f.Content); first.Digest != f.Content {
		p.violate(SameChange, "job %s has the tree and base of entry %d, but other content", id, first.Entry)
	}
}

func (p *replay) firstNamed(t table[named], key, digest string) *named {
	first := t.peek(key)
	if first == nil {
		first = &named{digest, p.index}
		t.put(key, first)
	}
	return first
}

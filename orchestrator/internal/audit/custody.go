package audit

import "github.com/sequester/sequester/orchestrator/internal/entry"

// CustodyOrder is the rule of handing a job to workers.
const CustodyOrder Rule = "custody-order"

// holder is a job's last custody. It is kept apart from the job, which it does not begin.
type holder struct {
	Worker     string
	Generation int
}

func (p *replay) holders() table[holder] { return table[holder]{p.scratch, "W"} }

func (p *replay) custody(e *entry.Custody) {
	if j := p.jobs.peek(e.Job); j != nil {
		p.violate(CustodyOrder, "job %s is handed to a worker after it was reserved or ended in entry %d", e.Job, j.Start)
		return
	}
	last := p.holders().at(e.Job)
	if e.Generation != last.Generation+1 {
		p.violate(CustodyOrder, "job %s is handed to a worker in generation %d, where %d was next", e.Job, e.Generation, last.Generation+1)
	}
	*last = holder{e.Worker, e.Generation}
}

// workerOf returns "" for a job that was never handed out.
func (p *replay) workerOf(id string) string {
	if last := p.holders().peek(id); last != nil {
		return last.Worker
	}
	return ""
}

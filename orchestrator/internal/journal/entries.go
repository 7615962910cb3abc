package journal

import (
	"strconv"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// stamp returns a record as an entry of a job, written now.
func stamp(job string, record entry.Record) []byte {
	*record.Header() = entry.Head{Job: job, Time: time.Now().Unix()}
	return entry.Marshal(record)
}

func probesEntry(e *evidence.Evidence) []byte {
	probes := &entry.Probes{Identity: e.Sandbox.Identity, Backend: e.Sandbox.Backend}
	for _, probe := range e.Probes {
		probes.Probes = append(probes.Probes, entry.Probe(probe.Name+" "+string(probe.Outcome)))
	}
	return stamp(e.Job, probes)
}

func attemptEntry(e *evidence.Evidence) []byte {
	c := e.Candidate
	return stamp(e.Job, &entry.Attempt{
		Identity: e.Sandbox.Identity, Host: e.Policy.Host,
		Repo: c.Repo(), Commit: c.Commit, Tree: c.Tree, Base: c.Base,
		Content: c.Content, Packet: e.Packet.Digest, Policy: e.Policy.Digest(),
		Lineage: e.Lineage.ID, Attempt: e.Attempt, Round: e.Round,
	})
}

func callEntry(e *evidence.Evidence, c evidence.Call) []byte {
	return stamp(e.Job, &entry.Call{
		Call: c.Number, Stage: c.Stage, Outcome: c.Outcome, Output: c.Output,
		Detail: entry.Commit(e.Salt, "call", strconv.Itoa(c.Number), c.Stage, c.RequestSHA256, c.ResponseSHA256,
			strconv.FormatInt(c.InputTokens, 10), strconv.FormatInt(c.OutputTokens, 10)),
	})
}

func decisionEntry(e *evidence.Evidence, d evidence.Decision) []byte {
	number := len(e.Decisions) + 1
	return stamp(e.Job, &entry.Decision{
		Decision: number, Allowed: d.Allowed,
		Detail: entry.Commit(e.Salt, "decision", strconv.Itoa(number), d.Tool, d.InputSHA256, d.Rule),
	})
}

func resultEntry(e *evidence.Evidence, r evidence.Result) []byte {
	return stamp(e.Job, &entry.Result{Decision: r.Decision, Detail: entry.Commit(e.Salt, "result", strconv.Itoa(r.Decision), r.TextSHA256)})
}

func hookEntry(e *evidence.Evidence, h evidence.Hook) []byte {
	number := len(e.Hooks) + 1
	return stamp(e.Job, &entry.Hook{
		Hook: number, Moment: string(h.Moment), Allowed: h.Allowed,
		Detail: entry.Commit(e.Salt, "hook", strconv.Itoa(number), h.Tool, h.InputSHA256),
	})
}

func submissionEntry(e *evidence.Evidence, s evidence.Submission) []byte {
	return stamp(e.Job, &entry.Submission{
		Content: e.Candidate.Content, Verdict: s.Verdict, Blocker: s.Blocker, Detail: entry.Commit(e.Salt, "submission", s.InputSHA256),
	})
}

func endEntry(e *evidence.Evidence, how entry.Ending) []byte {
	end := &entry.End{Ending: how, Restates: e.Restates}
	for _, reason := range e.Reasons {
		end.Reasons = append(end.Reasons, string(reason.Code))
	}
	return stamp(e.Job, end)
}

package audit

import (
	"encoding/binary"
	"fmt"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// maxViolations are kept. The rest are only counted.
const maxViolations = 100

// replay judges the entries of one log, in order. After a violation it goes on as
// if the entry had been allowed, so that one fault is told once.
type replay struct {
	*scratch
	jobs       table[job]     // by id
	contents   table[content] // by digest
	lineages   table[lineage] // by commitment
	trees      table[named]   // by commit
	changes    table[named]   // the content, by tree and base
	identities table[uint64]  // the entry that used each
	calls      table[call]    // by step
	results    table[uint64]  // by step, the entry of a decision's result
	actors     actorTables
	list       *listing

	index    uint64      // of the entry being judged, or else of the next
	previous entry.Entry // nil before the first and after a malformed one

	totals      Totals
	violations  []Violation
	predecessor *Predecessor
	succeeded   *receipt.Checkpoint // the predecessor's
	unknown     *Unknown
}

// newReplay lists only the jobs that bear on commit, if that is set.
func newReplay(s *scratch, commit string) *replay {
	return &replay{
		scratch: s, jobs: table[job]{s, "j"}, contents: table[content]{s, "c"}, lineages: table[lineage]{s, "l"},
		identities: table[uint64]{s, "i"}, calls: table[call]{s, "p"}, results: table[uint64]{s, "r"},
		trees: table[named]{s, "t"}, changes: table[named]{s, "d"}, actors: newActorTables(s), list: newListing(s, commit),
	}
}

// take judges the next entry. Its error is a failure of the audit, never of the log.
func (p *replay) take(data []byte) error {
	if p.unknown == nil {
		p.judge(data)
	}
	p.index++
	return p.trim(len(data))
}

func (p *replay) judge(data []byte) {
	parsed, err := entry.Parse(data)
	if err != nil {
		p.violate(WellFormed, "%v", err)
		p.previous = nil
		return
	}
	if !p.apply(parsed) {
		// It may change what any later entry means, so judging those could accuse
		// an honest log.
		p.unknown = &Unknown{Entry: p.index, Type: parsed.Type()}
		return
	}
	p.checkPair(parsed)
	p.previous = parsed
}

// apply reports whether there are rules for the entry's type.
func (p *replay) apply(parsed entry.Entry) bool {
	switch e := parsed.(type) {
	case *entry.Succession:
		p.succession(e)
	case *entry.Assignment:
		p.assignment(e)
	case *entry.Custody:
		p.custody(e)
	case *entry.Admission:
		p.admission(e)
	case *entry.Qualification:
		p.qualification(e)
	case *entry.Transport:
		p.transport(e)
	case *entry.Origin:
		p.origin(e)
	case *entry.Probes:
		p.probes(e)
	case *entry.Attempt:
		p.attempt(e)
	case *entry.Panel:
		p.panel(e)
	case *entry.Seat:
		p.seat(e)
	case *entry.Vote:
		p.vote(e)
	case *entry.Test:
		p.test(e)
	case *entry.TestOutcome:
		p.testOutcome(e)
	case *entry.Run:
		p.run(e)
	case *entry.RunEnd:
		p.runEnd(e)
	case *entry.Authorship:
		p.authorship(e)
	case *entry.Call:
		p.call(e)
	case *entry.Decision:
		p.decision(e)
	case *entry.Result:
		p.result(e)
	case *entry.Hook:
		p.hook(e)
	case *entry.Terminal:
		p.terminal(e)
	case *entry.TerminalEnd:
		p.terminalEnd(e)
	case *entry.Submission:
		p.submission(e)
	case *entry.Repeat:
		p.repeat(e)
	case *entry.Ruling:
		p.ruling(e)
	case *entry.Grant:
		p.grant(e)
	case *entry.OfAuthority:
		p.authority(e)
	case *entry.End, *entry.Release: // Judged with their statement.
	case *entry.Verdict:
		p.statement(e)
	default:
		return false
	}
	return true
}

// checkPair holds together the entries that are written in one batch. A log may
// stop between two of them, since a checkpoint can be signed for any size.
func (p *replay) checkPair(e entry.Entry) {
	switch before := p.previous.(type) {
	case *entry.End, *entry.Release:
		if _, ok := e.(*entry.Verdict); !ok {
			p.violateAt(p.index-1, Paired, "no statement follows this %s", before.Type())
		}
	case *entry.Ruling:
		if _, ok := e.(*entry.Verdict); ok != (len(before.Lifts) > 0) {
			p.violateAt(p.index-1, Paired, "a statement follows a decision if it lifts a reason, and only then")
		}
	case *entry.Probes:
		if trial, ok := e.(*entry.Qualification); ok && trial.Job == before.Job {
			return
		}
		if test, ok := e.(*entry.Test); ok && test.Job == before.Job {
			return
		}
		attempt, _ := e.(*entry.Attempt)
		end, _ := e.(*entry.End)
		seat, _ := e.(*entry.Seat)
		if (attempt == nil || attempt.Job != before.Job) && (end == nil || end.Job != before.Job) && (seat == nil || seat.Job != before.Job) {
			p.violateAt(p.index-1, Paired, "neither the attempt nor the end of job %s follows its probes", before.Job)
		}
	}
}

func (p *replay) statement(e *entry.Verdict) {
	switch before := p.previous.(type) {
	case *entry.End:
		p.conclude(before, e.Statement)
	case *entry.Release:
		p.release(before, e.Statement)
	case *entry.Ruling:
		if len(before.Lifts) > 0 {
			p.lifted(before, e.Statement)
		}
	default:
		p.violate(Paired, "the verdict %s on commit %s follows no end and no release", e.Verdict, e.Commit)
	}
}

func (p *replay) violate(rule Rule, format string, args ...any) {
	p.violateAt(p.index, rule, format, args...)
}

func (p *replay) violateAt(index uint64, rule Rule, format string, args ...any) {
	if p.totals.Violations++; len(p.violations) < maxViolations {
		p.violations = append(p.violations, Violation{Rule: rule, Entry: &index, Message: fmt.Sprintf(format, args...)})
	}
}

// numbered returns a key that sorts as its numbers do.
func numbered(first, second uint64) string {
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, first), second))
}

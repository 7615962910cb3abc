// Package report words a verdict for people and for programs. Paths, findings,
// summaries and reasons hold untrusted text, which every format here keeps
// from being read as anything but text.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

// Report is a recorded verdict and the circumstances of asking for it.
type Report struct {
	*evidence.Evidence
	// Stored is true when no attempt was spent, as the verdict existed.
	Stored bool
	// Notes are about this request and are not part of the evidence.
	Notes []string
	// Index is the statement's place in the ledger whose public key is Key.
	Index                     uint64
	Key                       string
	ReceiptPath, EvidencePath string
}

// fact is one labelled line of the overview.
type fact struct{ label, text string }

func (r Report) headline() string {
	if r.Has(evidence.TestFailed) {
		return string(r.Verdict) + ", tests failed, does not authorize"
	}
	if r.Authorizes {
		return string(r.Verdict) + ", authorizes"
	}
	return string(r.Verdict) + ", does not authorize"
}

func (r Report) overview() []fact {
	facts := slices.Concat([]fact{{"Change", r.change()}}, r.authors(), []fact{{"Reviewer", r.reviewer()}, {"Sandbox", r.sandbox()}})
	if w := r.Worker; w != nil {
		facts = append(facts, fact{"Worker", fmt.Sprintf("%s, generation %d", w.Name, w.Generation)})
	}
	if dissent := r.dissent(); dissent != "" {
		facts = append(facts, fact{"Dissent", dissent})
	}
	if r.Attempt > 0 {
		facts = append(facts, fact{"Attempt", fmt.Sprintf("%d on this content, round %d of %s", r.Attempt, r.Round, r.Lineage.Name)})
	}
	if r.Attempt > 0 && r.Succeeds != "" {
		facts = append(facts, fact{"Earlier attempts", "unknown: this ledger succeeds " + r.Succeeds + ", and counts none that were made there"})
	}
	if r.Succeeds == "" && r.Past() == evidence.PastUnknown {
		facts = append(facts, fact{"Earlier attempts", "unknown: the assignment that began this lineage could not show them"})
	}
	facts = append(facts, r.admission()...)
	if r.Earlier != nil {
		facts = append(facts, fact{"Sent back", fmt.Sprintf("by job %s; the model was given %s of it", r.Earlier.Job, evidence.Count(r.Earlier.Findings, "finding"))})
	}
	return append(facts,
		fact{"Secret concerns", r.concerns(review.RuleSecret)},
		fact{"Network and jobs", r.concerns(review.RuleNetwork, review.RuleBackgroundJob)},
		fact{"Tests run", r.testsRun()},
		fact{"Not seen", r.notSeen()},
		fact{"Spend", r.spend()},
	)
}

func (r Report) change() string {
	added, removed := 0, 0
	for _, c := range r.Packet.Changes {
		added, removed = added+c.Added, removed+c.Removed
	}
	c := r.Candidate
	what := short(c.Base) + ".." + short(c.Commit)
	switch {
	case r.Admission.Uploaded && !r.Admission.Assigned():
		what = "uploaded packet " + short(r.Packet.Digest)
	case c.Worktree:
		what = "uncommitted snapshot " + short(c.Commit)
	case c.Base == "":
		what = "first commit " + short(c.Commit)
	}
	return fmt.Sprintf("%s of %s: %s, +%d -%d", what, c.Repository, evidence.Count(len(r.Packet.Changes), "file"), added, removed)
}

func short(id string) string { return id[:min(len(id), 12)] }

func (r Report) reviewer() string {
	model := r.Policy.Model
	switch {
	case r.Policy.Panel != nil:
		return r.panel()
	case model == nil:
		return r.Policy.Host + " (fixed rules, no model)"
	case r.Policy.Lost != "":
		return r.Policy.Host + "; its model is not known, as the ledger was restored from an export"
	}
	denied := 0
	for _, d := range r.Decisions {
		if !d.Allowed {
			denied++
		}
	}
	host := r.Policy.Host
	if r.Host != nil {
		host += " " + cmp.Or(r.Host.Version, "of unknown version")
		if !r.Host.Tested {
			host += " (never tested)"
		}
	}
	return fmt.Sprintf("%s with %s (%s); %s, %d denied", host, model.Name, model.API, evidence.Count(len(r.Decisions), "tool call"), denied)
}

func (r Report) sandbox() string {
	if r.Sandbox == nil {
		return "none was started"
	}
	return r.Sandbox.Backend + "; " + probesPassed(r.Probes)
}

func probesPassed(results []probes.Result) string {
	var others []string
	for _, probe := range results {
		if probe.Outcome != probes.Pass {
			others = append(others, probe.Name+" "+string(probe.Outcome))
		}
	}
	text := fmt.Sprintf("%d of %d probes passed", len(results)-len(others), len(results))
	if len(others) > 0 {
		text += " (" + strings.Join(others, ", ") + ")"
	}
	return text
}

func (r Report) concerns(rules ...review.Rule) string {
	if r.Checks == nil {
		return "not checked"
	}
	var places []string
	for _, f := range r.Checks.Findings {
		if slices.Contains(rules, f.Rule) {
			places = append(places, place(f))
		}
	}
	if len(places) == 0 {
		return "none found"
	}
	return evidence.Name(slices.Compact(places))
}

func (r Report) notSeen() string {
	var unseen, excused, parts []string
	for _, c := range r.Packet.Changes {
		switch c.Coverage {
		case packets.Shown:
		case packets.Excused:
			excused = append(excused, c.Path)
		default:
			unseen = append(unseen, c.Path)
		}
	}
	answer := r.Answer()
	switch {
	case r.Checks == nil && r.Attempt > 0:
		parts = append(parts, "unknown")
	case r.Checks == nil:
		parts = append(parts, "the whole change")
	case len(r.partlyShown()) > 0:
		parts = append(parts, "unknown for "+evidence.Name(r.partlyShown()))
	case answer != nil && answer.Coverage != nil && len(answer.Coverage.UnreadFiles) > 0:
		parts = append(parts, "unread: "+evidence.Name(answer.Coverage.UnreadFiles))
	case r.Policy.Model != nil && (answer == nil || answer.Coverage == nil):
		parts = append(parts, "unknown, as the model did not finish")
	}
	if len(unseen) > 0 {
		parts = append(parts, "not shown: "+evidence.Name(unseen))
	}
	if len(excused) > 0 {
		parts = append(parts, "excused: "+evidence.Name(excused))
	}
	if len(parts) == 0 {
		parts = append(parts, "nothing of the change")
	}
	if p := r.Packet; p.Withheld+p.Masked > 0 {
		parts = append(parts, fmt.Sprintf("of the tree's %s, %d withheld and %d masked", evidence.Count(p.Files, "file"), p.Withheld, p.Masked))
	}
	return strings.Join(parts, "; ")
}

func (r Report) spend() string {
	s := r.Spend
	switch {
	case s == nil && r.Attempt > 0:
		return "unknown"
	case s == nil:
		return "none"
	}
	text := fmt.Sprintf("%s, %d tokens in, %d out", evidence.Count(s.Requests, "request"), s.InputTokens, s.OutputTokens)
	if s.Money > 0 {
		text += fmt.Sprintf(", costing %d.%06d", s.Money/1e6, s.Money%1e6)
	}
	if r.Stored {
		text += ", all by the earlier job"
	}
	return text
}

// next is the decision that is left to a person.
func (r Report) next() string {
	switch {
	case r.Authorizes && r.dissent() != "":
		return "Weigh the dissent, then decide whether to merge. The receipt vouches for the review, not for the models' judgement."
	case r.Authorizes:
		return "Decide whether to merge. The receipt vouches for the review, not for the model's judgement."
	case r.Has(evidence.TestFailed) && (r.Verdict == receipt.Checked || r.Verdict == receipt.Approve):
		return "Do not merge. Find out why the tests fail, and review again."
	case r.Verdict == receipt.Checked && len(r.Findings()) > 0:
		return "Weigh the findings, then read the change or ask a model: sequester review --host builtin"
	case r.Verdict == receipt.Checked:
		return "Read the change, or ask a model: sequester review --host builtin"
	case r.Verdict == receipt.Revise:
		return "Send the findings to the author, and review the mended change."
	case r.Verdict == receipt.Reject:
		return "Do not merge. Decide whether to discard the change or have it rewritten."
	case r.Verdict == receipt.Approve:
		return "Do not merge on this receipt. Settle the reasons above first."
	}
	return "Treat the change as not reviewed. Cure the reasons above and review again."
}

// shownReasons leaves out the reasons that only repeat the headline.
func (r Report) shownReasons() []evidence.Reason {
	return slices.DeleteFunc(slices.Clone(r.Reasons), func(reason evidence.Reason) bool { return reason.Code == evidence.NoModel })
}

func (r Report) summary() string {
	if answer := r.Answer(); answer != nil {
		return strings.TrimSpace(answer.Summary)
	}
	return ""
}

func place(f evidence.Finding) string {
	if f.Line == 0 {
		return f.Path
	}
	return fmt.Sprintf("%s:%d", f.Path, f.Line)
}

// origin says who made a finding and how far it can be trusted.
func origin(f evidence.Finding) string {
	text := ruleOf(f)
	if f.Member != "" {
		text = "member " + f.Member
	}
	switch {
	case !f.Anchored:
		text += ", not anchored"
	case f.Removed:
		text += ", removed line"
	}
	return text
}

func ruleOf(f evidence.Finding) string {
	if f.Rule == "" {
		return "model"
	}
	return string(f.Rule)
}

// describeChange returns a change's path, and what became of it.
func describeChange(c packets.Change) (path, detail string) {
	path, detail = c.Path, string(c.Status)
	if c.OldPath != "" {
		path = c.OldPath + " -> " + c.Path
	}
	if c.Added+c.Removed > 0 {
		detail += fmt.Sprintf(", +%d -%d", c.Added, c.Removed)
	}
	if c.OldMode != "" && c.NewMode != "" && c.OldMode != c.NewMode {
		detail += fmt.Sprintf(", mode %s to %s", c.OldMode, c.NewMode)
	}
	if c.Coverage != packets.Shown {
		detail += fmt.Sprintf(", %s: %s", c.Coverage, c.Reason)
	}
	return path, detail
}

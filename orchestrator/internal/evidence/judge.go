package evidence

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/probes"
)

// maxNamed bounds the paths that one reason spells out. The packet's section
// of the evidence has them all.
const maxNamed = 20

// Judge sets the verdict, once, from the facts in e. It demands proof of each
// step, so a step that was skipped without an error still fails the review.
func (e *Evidence) Judge() {
	whole := !e.Failed()
	if whole { // Otherwise a failed step already explains what is missing.
		e.demandSteps()
		e.demandTest()
	}
	e.judgeTerminals()
	e.judgeTest()
	e.judgeAdmission()
	e.judgePacket()
	if n := countBlockers(e.Findings()); n > 0 {
		e.note(BlockerStands, nil, "the findings include %s", Count(n, "blocker"))
	}
	switch {
	case e.Policy.Panel != nil:
		e.judgePanel(whole)
		e.judgeHistory()
	case e.Policy.Model == nil:
		e.note(NoModel, nil, "no model reviewed the change, and checks alone never authorize")
	default:
		e.judgeAnswer()
		e.judgeHistory()
	}
	e.JudgeOrigin()
	e.Verdict = e.verdict()
	e.weighDissent()
	e.Authorizes = e.Verdict == receipt.Approve && len(e.Reasons) == 0
}

// Rejudge withdraws a stored approval's authority if the content's history has
// since turned against it.
func (e *Evidence) Rejudge(now History) {
	if e.Authorizes {
		e.History = now
		e.judgeHistory()
		e.Authorizes = len(e.Reasons) == 0
	}
}

func (e *Evidence) verdict() receipt.Verdict {
	answer := e.Answer()
	switch {
	case answer != nil && answer.Objects():
		return answer.Verdict
	case e.Checks != nil && (countBlockers(e.Checks.Findings) > 0 || len(e.Packet.Secrets) > 0):
		return receipt.Revise
	case e.unfinished():
		return receipt.Incomplete
	case !e.Policy.ByModel():
		return receipt.Checked
	case e.hasQuorum(), answer != nil && answer.Verdict == receipt.Approve:
		return receipt.Approve
	}
	return receipt.Incomplete
}

// Objects reports whether s is a revise or a reject.
func (s Submission) Objects() bool { return s.Verdict == receipt.Revise || s.Verdict == receipt.Reject }

// Answer returns the submission that counts: the last of the gravest, so that
// no objection can be taken back. It is nil when there is none.
func (e *Evidence) Answer() *Submission {
	var answer *Submission
	for i := range e.Submissions {
		if s := &e.Submissions[i]; answer == nil || s.gravity() >= answer.gravity() {
			answer = s
		}
	}
	return answer
}

func (s Submission) gravity() int {
	switch {
	case s.Verdict == receipt.Reject:
		return 3
	case s.Verdict == receipt.Revise:
		return 2
	case s.Blocker:
		return 1
	}
	return 0
}

func (e *Evidence) demandSteps() {
	switch err := probes.Admit(e.Probes, e.Policy.Probes); {
	case e.Sandbox == nil:
		e.note(SandboxFailed, nil, "no sandbox was started")
	case err != nil:
		e.Fail(ProbeFailed, err)
	case e.Checks == nil:
		e.note(HostFailed, nil, "the checks gave no answer")
	case !e.Sandbox.Gone:
		e.note(TeardownFailed, nil, "the sandbox was not seen to end")
	case e.Policy.Model != nil && e.Answer() == nil && !e.unfinished():
		e.note(NoAnswer, nil, "no model gave an answer")
	}
}

// judgePacket gives one block of config, with its last reason, that cures all
// that it finds: two blocks could not both be pasted.
func (e *Evidence) judgePacket() {
	var unseen, patterns, masked, fingerprints []string
	for _, change := range e.Packet.Changes {
		if change.Coverage != packets.Shown && change.Coverage != packets.Excused {
			unseen = append(unseen, fmt.Sprintf("%s (%s)", change.Path, change.Reason))
			patterns = append(patterns, packets.ExcusePattern(change.Path))
		}
	}
	for _, secret := range e.Packet.Secrets {
		masked = append(masked, fmt.Sprintf("%s:%d (%s)", secret.Path, secret.Line, secret.Rule))
		if secret.Fingerprint != "" { // An uploaded packet tells none.
			fingerprints = append(fingerprints, secret.Fingerprint)
		}
	}
	slices.Sort(fingerprints)
	config := slices.Concat([]string{"filter:"}, yamlList("excuse", patterns), yamlList("allow_secrets", slices.Compact(fingerprints)))

	if len(unseen) > 0 {
		var cure []string
		if len(masked) == 0 {
			cure = append([]string{"to accept such a change unseen, add to config.yaml:"}, config...)
		}
		e.note(FileUnseen, cure, "%s could not be shown: %s", Count(len(unseen), "changed file"), Name(unseen))
	}
	if len(masked) > 0 {
		cure := append([]string{"remove and revoke a real secret; if all of this is harmless, add to config.yaml:"}, config...)
		e.note(SecretMasked, cure, "added text was masked at %s", Name(masked))
	}
}

func (e *Evidence) judgeAnswer() {
	switch answer := e.Answer(); {
	case answer == nil:
	case answer.Objects():
		e.note(NotApproved, nil, "the model said %s", answer.Verdict)
	case answer.Flaw != "":
		e.note(BadAnswer, nil, "the model's answer was not well formed: %s", answer.Flaw)
	case answer.Coverage == nil:
		e.note(BadAnswer, nil, "the reply that held the model's answer did not come whole")
	case len(answer.Coverage.UnreadPages) > 0:
		e.note(DiffUnread, nil, "the model answered without being shown %d of %s, with changes to %s",
			len(answer.Coverage.UnreadPages), Count(answer.Coverage.Pages, "diff page"), Name(answer.Coverage.UnreadFiles))
	case answer.Blocker && !e.Has(BlockerStands):
		e.note(BlockerStands, nil, "the model raised a blocker")
	}
}

func (e *Evidence) judgeHistory() {
	cure := []string{"change the content; the same content can never authorize"}
	if n := e.History.Objected; n > 0 {
		e.note(EarlierObjection, cure, "attempt %d on this same content said revise or reject", n)
	} else if n := e.History.Blocked; n > 0 {
		e.note(EarlierObjection, cure, "attempt %d on this same content raised a blocker", n)
	}
	if e.History.RuledOut > 0 {
		e.note(RuledOut, cure, "a person has decided to revise or discard this same content")
	}
	if n := e.History.Cancelled; n > 0 {
		e.note(EarlierCancel, cure, "attempt %d on this same content was cancelled after the model had begun to answer", n)
	}
}

func countBlockers(findings []Finding) int {
	n := 0
	for _, f := range findings {
		if f.Severity == review.Blocker {
			n++
		}
	}
	return n
}

func yamlList(key string, values []string) []string {
	if len(values) == 0 {
		return nil
	}
	lines := []string{"  " + key + ":"}
	for _, value := range values {
		lines = append(lines, "    - "+strconv.Quote(value))
	}
	return lines
}

// Name joins the first few names and counts the rest.
func Name(names []string) string {
	if len(names) <= maxNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
}

// Count returns "1 noun" or "n nouns".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/internal/testkit/provider"
)

// panelConfig has three members, each with a model of its own name and another API.
const panelConfig = `reviewers:
  a: {model: a}
  b: {provider: openai, model: b}
  c: {provider: openai-chat, model: c}
  most: {panel: [a, b, c], quorum: 2}
  both: {panel: [a, b]}
`

type mind = func(provider.Request) provider.Reply

var (
	mumbles = func(provider.Request) provider.Reply { return provider.Reply{Text: "Looks fine."} }
	stalls  = func(provider.Request) provider.Reply {
		return provider.Reply{Raw: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }}
	}
)

func newPanelWorld(t *testing.T) *world {
	w := newWorld(t)
	w.configure(panelConfig)
	return w
}

// members scripts the models a, b and c.
func (w *world) members(minds ...mind) {
	w.model(func(r provider.Request) provider.Reply { return minds[r.Model[0]-'a'](r) })
}

func (w *world) startPanel(name string, args ...string) *process {
	w.Helper()
	return w.start(append([]string{"review", "--json", "--reviewer", name}, args...)...)
}

// panelReport is what `review --json` adds for a panel.
type panelReport struct {
	Policy   string
	Findings []struct{ Member string }
	Spend    panelSpend
	Panel    struct {
		Quorum, Approvals int
		Members           []struct {
			Name, Job, Vote, Policy string
			Outvoted                bool
			Probes                  []struct{ Name, Outcome string }
			Spend                   panelSpend
		}
	}
}

type panelSpend struct {
	Requests    int
	InputTokens int `json:"input_tokens"`
}

func (p *process) panelReport() (r panelReport) {
	p.w.must(json.Unmarshal([]byte(p.stdout.String()), &r))
	return r
}

func (r panelReport) votes() string {
	var votes []string
	for _, m := range r.Panel.Members {
		votes = append(votes, m.Name+"="+m.Vote)
	}
	return strings.Join(votes, " ")
}

// sitsUntilOneStalls starts a panel whose c never answers. It returns once a has
// approved and b has submitted, in a flawed form that keeps b going.
func (w *world) sitsUntilOneStalls(verdictOfB string) *process {
	w.Helper()
	var asked sync.WaitGroup
	asked.Add(2)
	tells := func(r provider.Request) provider.Reply { asked.Done(); return stalls(r) }
	w.members(approves, func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return calls("submit_review", submission(verdictOfB, finding("grave", 2, "a - b")))
		}
		return tells(r)
	}, tells)
	p := w.startPanel("most", "--again")
	asked.Wait()
	w.model(approves)
	return p
}

func TestPanelIsOneAttemptWithOneReceipt(t *testing.T) {
	w := newPanelWorld(t)
	p := w.startPanel("most")
	o, r := p.concludes(0, "approve"), p.panelReport()
	w.wantAttempt(o, 1, 1)
	w.wantRequests(3)
	w.wantIn(w.run(0, "verify", o.Receipt, "--key", o.Key, "--authorizing", "--onto", "main"), "basis panel")
	if r.votes() != "a=approve b=approve c=approve" || r.Policy != strings.TrimSpace(w.run(0, "policy", "digest", "--reviewer", "most")) {
		t.Errorf("got %+v", r)
	}

	log, sum := w.run(0, "ledger", "log", "--job", o.Job, "--raw"), panelSpend{}
	if all := w.run(0, "ledger", "log"); log != all {
		t.Errorf("the job's entries are\n%s\nof\n%s", log, all)
	}
	before, _, _ := strings.Cut(log, "sequester/call/")
	for i, m := range r.Panel.Members {
		w.wantIn(before, "quorum 2 | seats 3", fmt.Sprintf("job %s | panel %s | seat %d", m.Job, o.Job, i+1), m.Policy)
		if len(m.Probes) < 11 || m.Spend.Requests != 1 || m.Policy != strings.TrimSpace(w.run(0, "policy", "digest", "--reviewer", m.Name)) {
			t.Errorf("got %+v", m)
		}
		sum = panelSpend{sum.Requests + m.Spend.Requests, sum.InputTokens + m.Spend.InputTokens}
	}
	if r.Spend != sum {
		t.Errorf("the total is %+v, want %+v", r.Spend, sum)
	}
	w.wantIn(w.run(0, "ledger", "log", "--job", o.Job), `b: model submitted "approve"`, "c: provider call 1 settled")
	w.wantIn(w.run(0, "ledger", "audit"), "by panel (quorum 2 of 3: builtin approve, builtin approve, builtin approve): approve, authorizes")
	if left, _ := filepath.Glob(filepath.Join(w.state, "jobs", "[0-9a-f]*")); len(left) != 1 {
		t.Errorf("the jobs folder has %v", left)
	}

	w.repo.Git("commit", "-q", "--amend", "-m", "amended")
	p = w.startPanel("most")
	if again := p.concludes(0, "approve"); !again.Stored || again.Commit == o.Commit || p.panelReport().votes() != r.votes() {
		t.Errorf("asking again gave %+v", again)
	}
	w.wantAttempt(w.startPanel("both").concludes(0, "approve"), 2, 2)
	w.wantIn(w.run(0, "doctor", "--reviewer", "most"), "a at ", "b at ", "c at ")
}

func TestMembersSitAtOnceAndSeeNothingOfEachOther(t *testing.T) {
	w := newPanelWorld(t)
	var submitted sync.WaitGroup
	submitted.Add(3)
	w.model(func(r provider.Request) provider.Reply {
		switch r.Turn {
		case 0: // Its flaw keeps the member going.
			return calls("submit_review", strings.Replace(submission("approve", finding("grave", 2, "a - b")), "scripted", "OPINION-OF-"+r.Model, 1))
		case 1: // Nobody gets further until all three opinions are on record.
			submitted.Done()
			submitted.Wait()
			return provider.Reply{Calls: []provider.Call{
				{Name: "search", Input: `{"pattern":"OPINION-O[F]"}`},
				{Name: "search", Input: `{"pattern":"OPINION-O[F]","path":"/context"}`},
				{Name: "list_files", Input: `{"path":"/context"}`},
			}}
		}
		return approves(r)
	})
	o := w.startPanel("most").concludes(0, "approve")
	w.wantRequests(9)
	for _, r := range w.provider.Requests() {
		if text := string(r.Body); strings.Count(text, "OPINION-OF-") != min(r.Turn, 1) || r.Turn > 0 && !strings.Contains(text, "OPINION-OF-"+r.Model) {
			t.Errorf("model %s was sent\n%s", r.Model, text)
		}
	}

	type sandbox struct {
		Identity string
		Gone     bool
	}
	var e struct {
		Sandbox sandbox
		Panel   struct{ Members []struct{ Sandbox sandbox } }
	}
	w.must(json.Unmarshal([]byte(w.read(o.Evidence)), &e))
	ended := map[string]bool{e.Sandbox.Identity: e.Sandbox.Gone}
	for _, m := range e.Panel.Members {
		ended[m.Sandbox.Identity] = m.Sandbox.Gone
	}
	if len(ended) != 4 || strings.Contains(fmt.Sprint(ended), "false") {
		t.Errorf("the sandboxes are %v", ended)
	}
}

func TestQuorumEdges(t *testing.T) {
	blocks := func(verdict string) mind { return submits(submission(verdict, finding("blocker", 2, "a - b"))) }
	floods := func(provider.Request) provider.Reply { // The gate shuts at the eleventh submission.
		return provider.Reply{Calls: slices.Repeat(calls("submit_review", submission("approve")).Calls, 11)}
	}
	for name, c := range map[string]struct {
		panel   string
		minds   []mind
		exit    int
		verdict string
		reasons []string
		votes   string
		ending  string
		barred  bool
	}{
		"a fault is no vote":          {"most", []mind{approves, unhelpful, approves}, 0, "approve", nil, "a=approve b= c=approve", "authorized", false},
		"silence is no vote":          {"most", []mind{mumbles, approves, approves}, 0, "approve", nil, "a= b=approve c=approve", "authorized", false},
		"a reject is outvoted":        {"most", []mind{approves, approves, rejects}, 0, "approve", nil, "a=approve b=approve c=reject", "authorized", false},
		"all must approve by default": {"both", []mind{approves, revises}, 1, "revise", []string{"no_quorum", "not_approved"}, "a=approve b=revise", "spent", true},
		"the gravest objection": {"most", []mind{rejects, approves, revises}, 1, "reject",
			[]string{"no_quorum", "not_approved", "not_approved"}, "a=reject b=approve c=revise", "spent", true},
		"a fault after a submission": {"both", []mind{approves, unhelpful}, 3, "incomplete",
			[]string{"no_quorum", "provider_fault", "diff_unread"}, "a=approve b=", "spent", false},
		"only faults": {"both", []mind{unhelpful, unhelpful}, 3, "incomplete",
			[]string{"no_quorum", "provider_fault", "diff_unread", "provider_fault", "diff_unread"}, "a= b=", "fault", false},
		"an objection's blocker": {"most", []mind{approves, approves, blocks("revise")}, 1, "revise",
			[]string{"blocker_stands", "not_approved"}, "a=approve b=approve c=revise", "spent", true},
		"an approval's blocker": {"most", []mind{approves, approves, blocks("approve")}, 3, "approve",
			[]string{"blocker_stands"}, "a=approve b=approve c=approve", "spent", true},
		"a failed gate voids": {"most", []mind{approves, floods, approves}, 3, "incomplete",
			[]string{"gate_failed"}, "a=approve b= c=approve", "spent", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newPanelWorld(t)
			w.members(c.minds...)
			p := w.startPanel(c.panel)
			o := p.concludes(c.exit, c.verdict, c.reasons...)
			if got := p.panelReport().votes(); got != c.votes {
				t.Errorf("the votes are %s, want %s", got, c.votes)
			}
			w.wantIn(w.run(0, "ledger", "log", "--job", o.Job), "ending "+c.ending)

			w.model(approves)
			if c.barred {
				w.startReview("--again").concludes(3, "approve", "earlier_objection")
			} else {
				w.wantAttempt(w.authorizes(), 2, 2)
			}
		})
	}
}

func TestMemberWhoSkipsPagesHasNoVote(t *testing.T) {
	w := newPanelWorld(t)
	w.commit("table.txt", manyLines(3000))
	w.members(approves, func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return calls("submit_review", submission("approve"))
		}
		return mumbles(r)
	})
	w.wantIn(w.startPanel("both").concludes(3, "incomplete", "no_quorum", "diff_unread").Reasons[1], "b: the model answered without being shown")
}

func TestEachMemberHasItsOwnBudget(t *testing.T) {
	w := newWorld(t)
	w.configure(panelConfig + "budget: {requests: 2}")
	looks := func(provider.Request) provider.Reply { return calls("list_files", `{}`) }
	looksOnce := func(r provider.Request) provider.Reply {
		if r.Turn == 0 {
			return looks(r)
		}
		return approves(r)
	}
	w.members(looks, looksOnce, looksOnce)
	w.wantIn(w.read(w.startPanel("most").concludes(0, "approve").Evidence), "budget_spent")
	w.wantRequests(6)
}

func TestDissentIsInEveryReportAndSupersedesNothing(t *testing.T) {
	w := newPanelWorld(t)
	first, out := w.authorizes(), t.TempDir()
	w.members(approves, revises, approves)
	const dissent = "b said revise and was outvoted"
	w.wantIn(w.run(0, "review", "--reviewer", "most", "--out", out), dissent, "Member b: revise, outvoted", "(member b)", "Weigh the dissent")
	w.wantIn(w.read(out, "report.md"), dissent, "## Member `b`: revise, outvoted", "(member `b`)")
	w.wantIn(w.read(out, "report.sarif"), dissent, `"ruleId": "dissent"`, "it subtracts (member b)", `"outvoted": true`)
	p := w.startPanel("most")
	o, r := p.concludes(0, "approve"), p.panelReport()
	if !r.Panel.Members[1].Outvoted || r.Panel.Approvals != 2 || len(r.Findings) != 1 || r.Findings[0].Member != "b" {
		t.Errorf("got %+v", r)
	}
	w.wantIn(w.run(0, "ledger", "audit"), "approve, a member said revise, authorizes")
	w.run(0, "verify", first.Receipt, "--key", o.Key, "--authorizing", "--any-base", "--log", w.keeps("export"))
	w.run(0, "release", o.Receipt, "--artifact", o.Evidence)

	// The same dissent stands where it is not outvoted.
	w.startPanel("both").concludes(1, "revise", "no_quorum", "not_approved")
	w.start("verify", o.Receipt, "--key", o.Key, "--authorizing", "--any-base", "--log", w.keeps("export")).exits(1)
	w.start("release", o.Receipt, "--artifact", o.Evidence).refuses(3, "superseded")
	w.startPanel("most").concludes(1, "revise", "no_quorum", "not_approved")
}

func TestEveryMemberIsGivenTheEarlierFindings(t *testing.T) {
	w := newPanelWorld(t)
	w.members(approves, revises)
	sentBack := w.startPanel("both").concludes(1, "revise", "no_quorum", "not_approved")
	w.commit("add.py", "def add(a, b):\n    return b + a\n")
	w.model(approves)
	w.wantIn(w.run(0, "review", "--reviewer", "both"), "by job "+sentBack.Job, "1 of 1 fixed")
	for _, r := range w.provider.Requests()[2:] {
		w.wantIn(r.Texts[1], "major add.py:2: it subtracts")
	}
	w.wantRequests(4)
}

func TestPanelIsHeldToTheCaps(t *testing.T) {
	w := newWorld(t)
	w.configure(panelConfig + "attempts: {per_content: 1}")
	w.members(approves, mumbles)
	w.startPanel("both").concludes(3, "incomplete", "no_quorum", "no_answer")
	asked := len(w.provider.Requests())
	refused := w.startPanel("both").concludes(3, "incomplete", "attempt_cap")
	w.wantRequests(asked)
	w.run(0, "attempts", "grant", refused.Job)
	w.model(approves)
	w.wantAttempt(w.startPanel("both").concludes(0, "approve"), 2, 2)
}

func TestOneUnprovenSandboxCostsNoAttemptAndNoKey(t *testing.T) {
	isolationtest.Need(t, "bwrap")
	w := newPanelWorld(t)
	bwrap, err := exec.LookPath("bwrap")
	w.must(err)
	// Only the third sandbox isolates nothing. Root's bwrap does not see the real /tmp.
	count, err := os.MkdirTemp("/var/tmp", "count")
	w.must(err)
	t.Cleanup(func() { os.RemoveAll(count) })
	w.must(os.Chmod(count, 0o777))
	w.onlyGitAnd(fmt.Sprintf("for n in 1 2 3 4; do /bin/mkdir %s/$n 2>&- && break; done\n[ $n = 3 ] || exec %s \"$@\"\n", count, bwrap) + isolationtest.RunsItsCommand)
	w.wantAttempt(w.startPanel("most").concludes(3, "incomplete", "probe_failed"), 0, 0)
	w.wantRequests(0)
	if log := w.run(0, "ledger", "log"); !strings.Contains(log, " FAIL") || strings.Contains(log, "sequester/attempt/") {
		t.Errorf("the ledger has\n%s", log)
	}
}

func TestMemberWithoutAKeyStopsThePanelBeforeItCostsAnything(t *testing.T) {
	w := newPanelWorld(t)
	w.env = append(w.env, "OPENAI_API_KEY=")
	w.startPanel("most").refuses(2, "OPENAI_API_KEY")
	w.wantRequests(0)
}

func TestKilledPanelKeepsItsObjection(t *testing.T) {
	w := newPanelWorld(t)
	p := w.sitsUntilOneStalls("reject")
	sandboxes := descendants(fmt.Sprint(p.Process.Pid))
	w.must(p.Process.Kill())
	p.exits(-1)
	w.eventually("the sandboxes are gone", func() bool { return !anyAlive(sandboxes) })

	p = w.startPanel("most")
	o, r := p.concludes(1, "reject", "interrupted", "not_approved"), p.panelReport()
	if !o.Stored || r.votes() != "a= b=reject c=" || len(r.Findings) != 1 || r.Findings[0].Member != "b" {
		t.Errorf("got %+v", r)
	}
	w.startPanel("most", "--again").concludes(3, "approve", "earlier_objection")
}

func TestKilledPanelIsNoFreeRetry(t *testing.T) {
	w := newWorld(t)
	w.configure(panelConfig + "attempts: {per_content: 1}")
	p := w.sitsUntilOneStalls("approve")
	w.must(p.Process.Kill())
	p.exits(-1)
	w.startPanel("most").concludes(3, "incomplete", "attempt_cap")
}

func TestCancellingTheLastMemberLeavesNoQuorum(t *testing.T) {
	w := newPanelWorld(t)
	w.members(approves, approves, stalls)
	p := w.startPanel("most")
	w.eventually("two have approved", func() bool {
		trails, _ := filepath.Glob(filepath.Join(w.state, "jobs", "*", "trail.jsonl"))
		answered := slices.DeleteFunc(trails, func(path string) bool { return !strings.Contains(w.read(path), `"answered"`) })
		return len(answered) == 2
	})
	w.must(p.Process.Signal(os.Interrupt))
	p.concludes(3, "incomplete", "cancelled")
	w.model(approves)
	w.startPanel("most").concludes(3, "approve", "earlier_cancel")
}

func TestCatchUpReplaysPanels(t *testing.T) {
	w := newPanelWorld(t)
	w.run(0, "ledger", "key")
	backup := w.keeps("backup")
	w.members(approves, approves, rejects)
	outvoted := w.startPanel("most").concludes(0, "approve")
	w.commit("add.py", "x = 1\n")
	w.members(approves, revises)
	w.startPanel("both").concludes(1, "revise", "no_quorum", "not_approved")
	export := w.keeps("export")

	w.losesState()
	w.configure(panelConfig)
	w.run(0, "ledger", "restore", backup)
	w.run(0, "ledger", "catch-up", export)
	w.model(approves)
	stored := w.startReview().concludes(1, "revise", "not_approved")
	w.wantIn(w.run(0, "verify", stored.Receipt, "--key", stored.Key), "basis panel")
	w.run(0, "release", outvoted.Receipt, "--artifact", outvoted.Evidence)
	w.wantAttempt(w.startPanel("both", "main..work~1", "--lineage", "work").concludes(0, "approve"), 2, 3)
}

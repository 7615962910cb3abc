package entry

const (
	runType        = "sequester/run/v1"
	runEndType     = "sequester/run-end/v1"
	authorshipType = "sequester/authorship/v1"
)

// Run is an author's attempt. It is durable before the agent starts, and its Job is the
// run's id. Model is the same digest for each spelling of one model's name.
type Run struct {
	Head
	Identity, Actor string
	Host, Model     string
	Repo, Base      string
}

// Type implements Entry.
func (*Run) Type() string { return runType }

func (e *Run) lines(c *codec) {
	text(c, "identity", &e.Identity, isWord)
	text(c, "actor", &e.Actor, isDigest)
	text(c, "host", &e.Host, isWord)
	text(c, "model", &e.Model, isDigest)
	text(c, "repo", &e.Repo, isDigest)
	text(c, "base", &e.Base, isObjectID)
}

// RunOutcome is how an author's attempt ended.
type RunOutcome string

// The outcomes. The change of any but RunFinished is unfinished.
const (
	RunFinished    RunOutcome = "finished"
	RunFailed      RunOutcome = "failed"
	RunBudgetSpent RunOutcome = "budget_spent"
	RunCancelled   RunOutcome = "cancelled"
	RunInterrupted RunOutcome = "interrupted"
)

// RunEnd closes a run, before anyone is given its change. Without one, Tree and Content
// are "". Each of Traces stands for a path and what the change puts there.
type RunEnd struct {
	Head
	Outcome       RunOutcome
	Tree, Content string
	Traces        []string
}

// Type implements Entry.
func (*RunEnd) Type() string { return runEndType }

func (e *RunEnd) lines(c *codec) {
	text(c, "outcome", &e.Outcome, oneOf(string(RunFinished), string(RunFailed), string(RunBudgetSpent), string(RunCancelled), string(RunInterrupted)))
	text(c, "tree", &e.Tree, optional(isObjectID))
	text(c, "content", &e.Content, optional(isDigest))
	list(c, "trace", &e.Traces, isDigest)
}

// Authorship names the runs whose work a job reviews. It comes right after the job's
// Attempt. Models are those of the job's reviewers, as a Run has them.
type Authorship struct {
	Head
	Independent  bool // the policy demands that no reviewer has an author's host or model
	Runs, Models []string
}

// Type implements Entry.
func (*Authorship) Type() string { return authorshipType }

func (e *Authorship) lines(c *codec) {
	flag(c, "independent", &e.Independent)
	list(c, "run", &e.Runs, isJob)
	list(c, "model", &e.Models, isDigest)
}

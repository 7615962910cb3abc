package entry

import (
	"strings"

	"github.com/sequester/sequester/ledger/receipt"
)

func newRecord(typeLine string) Record {
	switch typeLine {
	case probesType:
		return new(Probes)
	case originType:
		return new(Origin)
	case assignmentType:
		return new(Assignment)
	case jobCustodyType:
		return new(Custody)
	case admissionType:
		return new(Admission)
	case qualificationType:
		return new(Qualification)
	case transportType:
		return new(Transport)
	case attemptType:
		return new(Attempt)
	case panelType:
		return new(Panel)
	case seatType:
		return new(Seat)
	case voteType:
		return new(Vote)
	case testType:
		return new(Test)
	case outcomeType:
		return new(TestOutcome)
	case callType:
		return new(Call)
	case decisionType:
		return new(Decision)
	case resultType:
		return new(Result)
	case hookType:
		return new(Hook)
	case submissionType:
		return new(Submission)
	case endType:
		return new(End)
	case repeatType:
		return new(Repeat)
	case grantType:
		return new(Grant)
	case rulingType:
		return new(Ruling)
	case releaseType:
		return new(Release)
	case runType:
		return new(Run)
	case runEndType:
		return new(RunEnd)
	case authorshipType:
		return new(Authorship)
	case terminalType:
		return new(Terminal)
	case terminalEndType:
		return new(TerminalEnd)
	case successionType:
		return new(Succession)
	}
	return newOfAuthority(typeLine)
}

const (
	probesType     = "sequester/probes/v1"
	attemptType    = "sequester/attempt/v1"
	callType       = "sequester/call/v1"
	decisionType   = "sequester/decision/v1"
	resultType     = "sequester/result/v1"
	hookType       = "sequester/hook/v1"
	submissionType = "sequester/submission/v1"
	endType        = "sequester/end/v1"
	repeatType     = "sequester/repeat/v1"
	grantType      = "sequester/grant/v1"
	releaseType    = "sequester/release/v1"
	successionType = "sequester/succession/v1"
)

// Probes is what the probes found in one sandbox. It comes right before the
// job's Attempt, or before its End if they refused.
type Probes struct {
	Head
	Identity, Backend string
	Probes            []Probe
}

// Probe is a probe's name, a space and its outcome.
type Probe string

// Split returns the name and the outcome.
func (p Probe) Split() (name, outcome string) {
	name, outcome, _ = strings.Cut(string(p), " ")
	return name, outcome
}

// Type implements Entry.
func (*Probes) Type() string { return probesType }

func (e *Probes) lines(c *codec) {
	text(c, "identity", &e.Identity, isWord)
	text(c, "backend", &e.Backend, isWord)
	list(c, "probe", &e.Probes, isProbe)
}

func isProbe(s string) bool {
	name, outcome := Probe(s).Split()
	return isWord(name) && oneOf("PASS", "FAIL", "VACUOUS", "GAP")(outcome)
}

// Attempt is a reservation: it is durable before a Task Host runs or a key is
// read. For the checks host, Attempt and Round are 0 and Lineage is "".
type Attempt struct {
	Head
	Identity, Host           string
	Repo, Commit, Tree, Base string
	Content, Packet, Policy  string
	Lineage                  string
	Attempt, Round           int
}

// Type implements Entry.
func (*Attempt) Type() string { return attemptType }

func (e *Attempt) lines(c *codec) {
	text(c, "identity", &e.Identity, isWord)
	text(c, "host", &e.Host, isWord)
	text(c, "repo", &e.Repo, isDigest)
	text(c, "commit", &e.Commit, isObjectID)
	text(c, "tree", &e.Tree, isObjectID)
	text(c, "base", &e.Base, optional(isObjectID))
	text(c, "content", &e.Content, isDigest)
	text(c, "packet", &e.Packet, isDigest)
	text(c, "policy", &e.Policy, isDigest)
	text(c, "lineage", &e.Lineage, optional(isDigest))
	number(c, "attempt", &e.Attempt)
	number(c, "round", &e.Round)
}

// Call is one stage of a call to the provider.
type Call struct {
	Head
	Call           int
	Stage, Outcome string
	Output         bool // some of the model's output reached the sandbox
	Detail         string
}

// Type implements Entry.
func (*Call) Type() string { return callType }

func (e *Call) lines(c *codec) {
	number(c, "call", &e.Call)
	text(c, "stage", &e.Stage, oneOf("sent", "settled", "refused"))
	text(c, "outcome", &e.Outcome, optional(isWord))
	flag(c, "output", &e.Output)
	text(c, "detail", &e.Detail, isDigest)
}

// Decision is the gate's answer to a tool call. A job's are numbered from 1.
type Decision struct {
	Head
	Decision int
	Allowed  bool
	Detail   string
}

// Type implements Entry.
func (*Decision) Type() string { return decisionType }

func (e *Decision) lines(c *codec) {
	number(c, "decision", &e.Decision)
	flag(c, "allowed", &e.Allowed)
	text(c, "detail", &e.Detail, isDigest)
}

// Result is a tool's result on its way to the model. It is recorded at most once
// for each decision, right before the first request that could carry it.
type Result struct {
	Head
	Decision int
	Detail   string
}

// Type implements Entry.
func (*Result) Type() string { return resultType }

func (e *Result) lines(c *codec) {
	number(c, "decision", &e.Decision)
	text(c, "detail", &e.Detail, isDigest)
}

// Hook is an event of an agent program's hook. A job's are numbered from 1.
type Hook struct {
	Head
	Hook    int
	Moment  string // "" for an event that could not be read
	Allowed bool
	Detail  string
}

// Type implements Entry.
func (*Hook) Type() string { return hookType }

func (e *Hook) lines(c *codec) {
	number(c, "hook", &e.Hook)
	text(c, "moment", &e.Moment, optional(isWord))
	flag(c, "allowed", &e.Allowed)
	text(c, "detail", &e.Detail, isDigest)
}

// Submission is a model's answer.
type Submission struct {
	Head
	Content string
	Verdict receipt.Verdict // "" if none could be read
	Blocker bool
	Detail  string
}

// Type implements Entry.
func (*Submission) Type() string { return submissionType }

func (e *Submission) lines(c *codec) {
	text(c, "content", &e.Content, isDigest)
	text(c, "verdict", &e.Verdict, oneOf("", "approve", "revise", "reject"))
	flag(c, "blocker", &e.Blocker)
	text(c, "detail", &e.Detail, isDigest)
}

// Objects reports whether the answer is a revise or a reject.
func (e *Submission) Objects() bool {
	return e.Verdict == receipt.Revise || e.Verdict == receipt.Reject
}

// Ending says what a job counts as.
type Ending string

// The endings.
const (
	Uncounted  Ending = "uncounted" // No model attempt was reserved for it.
	Authorized Ending = "authorized"
	Spent      Ending = "spent"
	Abandoned  Ending = "abandoned" // Spent, and the content can never authorize.
	Fault      Ending = "fault"
)

// End closes a job. The job's statement is the next entry.
type End struct {
	Head
	Ending   Ending
	Restates string // the job whose stored verdict this one repeats
	Reasons  []string
}

// Type implements Entry.
func (*End) Type() string { return endType }

func (e *End) lines(c *codec) {
	text(c, "ending", &e.Ending, oneOf(string(Uncounted), string(Authorized), string(Spent), string(Abandoned), string(Fault)))
	text(c, "restates", &e.Restates, optional(isJob))
	list(c, "reason", &e.Reasons, isWord)
}

// Repeat says that the stored revise or reject of Job answered another lineage.
type Repeat struct {
	Head
	Commit, Lineage string
}

// Type implements Entry.
func (*Repeat) Type() string { return repeatType }

func (e *Repeat) lines(c *codec) {
	text(c, "commit", &e.Commit, isObjectID)
	text(c, "lineage", &e.Lineage, isDigest)
}

// Grant raises the caps on the content and the lineage of Job.
type Grant struct {
	Head
	Content, Lineage string
	Attempts         int
}

// Type implements Entry.
func (*Grant) Type() string { return grantType }

func (e *Grant) lines(c *codec) {
	text(c, "content", &e.Content, isDigest)
	text(c, "lineage", &e.Lineage, isDigest)
	number(c, "attempts", &e.Attempts)
}

// Release binds a build to the authorizing verdict of Job, whose statement is
// entry Of. The next entry is that statement again, with the artifact.
type Release struct {
	Head
	Of       uint64
	Artifact string
	Role     string // of whoever asked
}

// Type implements Entry.
func (*Release) Type() string { return releaseType }

func (e *Release) lines(c *codec) {
	number(c, "of", &e.Of)
	text(c, "artifact", &e.Artifact, isDigest)
	text(c, "role", &e.Role, oneOf("owner", "releaser"))
}

// Succession is entry 0 of a ledger that takes another's place. It has no job.
type Succession struct {
	Head
	Key string // the earlier ledger's
	// Checkpoint is the base64 of the last signed checkpoint that is known of it.
	Checkpoint string
}

// Type implements Entry.
func (*Succession) Type() string { return successionType }

func (e *Succession) lines(c *codec) {
	text(c, "key", &e.Key, isToken)
	text(c, "checkpoint", &e.Checkpoint, isToken)
}

package entry

const (
	testType    = "sequester/test/v1"
	outcomeType = "sequester/test-outcome/v1"
)

// Test says that a job needs a test run, and names the sandbox for it. It is written
// with the job's Attempt, right after the Probes of that sandbox.
type Test struct {
	Head
	Identity, Runtime string
}

// Type implements Entry.
func (*Test) Type() string { return testType }

func (e *Test) lines(c *codec) {
	text(c, "identity", &e.Identity, isWord)
	text(c, "runtime", &e.Runtime, isDigest)
}

// TestOutcome is how the job's test run ended. It comes before any call to a provider.
type TestOutcome struct {
	Head
	Outcome, Detail string
}

// Type implements Entry.
func (*TestOutcome) Type() string { return outcomeType }

func (e *TestOutcome) lines(c *codec) {
	text(c, "outcome", &e.Outcome, oneOf("passed", "failed", "unfinished"))
	text(c, "detail", &e.Detail, isDigest)
}

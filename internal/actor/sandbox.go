package actor

// Purpose is what a sandbox was launched for.
type Purpose string

// The purposes.
const (
	ForRun    Purpose = "run"
	ForBot    Purpose = "bot"
	ForVerify Purpose = "verify" // only probes run in it
)

// Stage is what has become of a sandbox.
type Stage string

// A sandbox begins as StageProven or StageRefused. The claims of a bot's declaration are
// then StageUpheld or StageBroken.
const (
	StageProven  Stage = "proven"
	StageRefused Stage = "refused"
	StageUpheld  Stage = "upheld"
	StageBroken  Stage = "broken"
	StageClosed  Stage = "closed"
)

// Probe is the outcome of one probe. Only Name and Outcome enter the ledger.
type Probe struct{ Name, Outcome, Detail string }

// SandboxEvent is a step in the life of an actor's sandbox.
type SandboxEvent struct {
	Identity, Backend string
	Purpose           Purpose
	Stage             Stage
	Probes            []Probe
}

// Route is the way by which a connection leaves a sandbox.
type Route string

// The routes.
const (
	RouteHost    Route = "host"    // the door as a proxy
	RoutePort    Route = "port"    // a port of the machine's loopback
	RouteService Route = "service" // one request, to which the broker adds a credential
)

// Connection is a sandbox's try to reach something. It holds no credential.
type Connection struct {
	Route Route
	// Target is what the sandbox asked for, in its own words. Address is what will be
	// dialled, if anything.
	Target, Address string
	Allowed         bool
	Reason          Reason
}

// SandboxRecord is a SandboxEvent. Each probe is a name, a space and an outcome.
type SandboxRecord struct {
	Actor, Identity, Backend string
	Purpose                  Purpose
	Stage                    Stage
	Probes                   []string
	Detail                   string
}

// ConnectionRecord is a Connection from the sandbox Identity, before anything is dialled.
type ConnectionRecord struct {
	Actor, Identity string
	Route           Route
	Allowed         bool
	Reason          Reason
	Detail          string
}

func (SandboxRecord) isRecord()    {}
func (ConnectionRecord) isRecord() {}

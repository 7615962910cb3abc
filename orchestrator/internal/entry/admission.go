package entry

const (
	originType        = "sequester/origin/v1"
	assignmentType    = "sequester/assignment/v1"
	admissionType     = "sequester/admission/v1"
	qualificationType = "sequester/qualification/v1"
	transportType     = "sequester/transport/v1"
)

// Origin begins a lineage. It is in the batch of Job, the lineage's first attempt.
type Origin struct {
	Head
	Lineage string
	// Unknown is true if there may have been attempts that this log does not hold.
	Unknown bool
}

// Type implements Entry.
func (*Origin) Type() string { return originType }

func (e *Origin) lines(c *codec) {
	text(c, "lineage", &e.Lineage, isDigest)
	earlier := ""
	if e.Unknown {
		earlier = "unknown"
	}
	if text(c, "earlier", &earlier, oneOf("", "unknown")); c.reading {
		e.Unknown = earlier != ""
	}
}

// Assignment says that the owner handed one over. It has no job. From here on, those
// of the lineage with a lower generation are stale.
type Assignment struct {
	Head
	Assignment, Lineage string
	Generation          int64
}

// Type implements Entry.
func (*Assignment) Type() string { return assignmentType }

func (e *Assignment) lines(c *codec) {
	text(c, "assignment", &e.Assignment, isDigest)
	text(c, "lineage", &e.Lineage, isDigest)
	number(c, "generation", &e.Generation)
}

// Admission is what Job was admitted on, and the first entry of its reservation. A
// job that has none of these has no such entry.
type Admission struct {
	Head
	Assignment string // which it uses up
	// Uploaded is true if the packet was not built here.
	Uploaded       bool
	Qualifications []string // their jobs
}

// Type implements Entry.
func (*Admission) Type() string { return admissionType }

func (e *Admission) lines(c *codec) {
	text(c, "assignment", &e.Assignment, optional(isDigest))
	flag(c, "uploaded", &e.Uploaded)
	list(c, "qualification", &e.Qualifications, isJob)
}

// Qualification reserves one call to a provider, and follows the probes of its
// sandbox. Route commits to the host, runtime, model and account.
type Qualification struct {
	Head
	Identity, Host, Route string
}

// Type implements Entry.
func (*Qualification) Type() string { return qualificationType }

func (e *Qualification) lines(c *codec) {
	text(c, "identity", &e.Identity, isWord)
	text(c, "host", &e.Host, isWord)
	text(c, "route", &e.Route, isDigest)
}

// Transport closes a qualification with what its door really used. It has passed if
// there are no Reasons.
type Transport struct {
	Head
	Route, Key string // "" if the door never opened
	Call       int    // the one that was answered, or 0
	Reasons    []string
}

// Type implements Entry.
func (*Transport) Type() string { return transportType }

func (e *Transport) lines(c *codec) {
	text(c, "route", &e.Route, optional(isDigest))
	text(c, "key", &e.Key, optional(isDigest))
	number(c, "call", &e.Call)
	list(c, "reason", &e.Reasons, isWord)
}

// Proves reports whether e shows a call answered on the route that was reserved.
func (e *Transport) Proves(reserved *Qualification) bool {
	return len(e.Reasons) == 0 && e.Job == reserved.Job && e.Route == reserved.Route && e.Key != "" && e.Call > 0
}

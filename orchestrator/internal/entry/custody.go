package entry

// The plain name "custody" is that of an entry of the authority.
const jobCustodyType = "sequester/job-custody/v1"

// Custody hands Job to a worker. It is durable before the worker learns anything of
// the job. The job's attempt, if it comes to one, belongs to its last custody.
type Custody struct {
	Head
	Worker     string // its NATS user key, or "" if the job is taken back
	Generation int    // from 1, and one more each time that the job is handed out
}

// Type implements Entry.
func (*Custody) Type() string { return jobCustodyType }

func (e *Custody) lines(c *codec) {
	text(c, "worker", &e.Worker, optional(isWorker))
	number(c, "generation", &e.Generation)
}

// isWorker leaves the key's checksum to whoever verifies a signature with it.
func isWorker(s string) bool {
	return len(s) == 56 && s[0] == 'U' && all(s, func(b byte) bool { return 'A' <= b && b <= 'Z' || '2' <= b && b <= '7' })
}

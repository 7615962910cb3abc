package bench

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/probes"
)

var auditEntries = flag.Uint64("audit-entries", 10_000_000, "the `size` of the larger audited log; the smaller has a tenth")

const auditLimitMB = 300

// BenchmarkAudit has the real binary audit an export and list all of its jobs.
func BenchmarkAudit(b *testing.B) {
	small, large := *auditEntries/10, *auditEntries
	honest := newAuditedLog(b, finishedJob)
	perSmall := honest.audit(small, "entries")
	perLarge := honest.audit(large, "entries")
	row(fmt.Sprintf("audit, time per entry at %d / at %d", large, small), perLarge.String(), perSmall.String(), "x", float64(perLarge)/float64(perSmall), 2)
	newAuditedLog(b, reservation).audit(small, "entries, every job left open")
}

type auditedLog struct {
	*ledger.Ledger
	b      *testing.B
	export string
	job    func(n int) [][]byte
	jobs   int
}

func newAuditedLog(b *testing.B, job func(n int) [][]byte) *auditedLog {
	log, err := ledger.Open(b.Context(), ledger.Options{Dir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { log.Close() })
	return &auditedLog{Ledger: log, b: b, export: b.TempDir(), job: job}
}

// audit grows the log to a size, and returns the time that a first audit takes for
// each entry. One that does not pass fails the benchmark.
func (l *auditedLog) audit(size uint64, of string) time.Duration {
	if err := l.grow(size); err != nil {
		l.b.Fatal(err)
	}
	took, peakMB := run(l.b, l.b.TempDir(), *sequester, "ledger", "audit", l.export, "--key", l.Key())
	row(fmt.Sprintf("audit of %d %s: peak memory", size, of), fmt.Sprintf("in %.1f s", took.Seconds()), "", " MB", peakMB, auditLimitMB)
	return took / time.Duration(l.Size())
}

func (l *auditedLog) grow(size uint64) error {
	for l.Size() < size {
		var batch ledger.Batch
		for ; uint64(len(batch.Entries)) < min(8192, size-l.Size()); l.jobs++ {
			batch.Entries = append(batch.Entries, l.job(l.jobs)...)
		}
		if _, err := l.Append(batch); err != nil {
			return err
		}
	}
	trust, err := receipt.ParseTrust(l.Key())
	if err != nil {
		return err
	}
	reader, err := tiles.NewReader(l.b.Context(), l, trust)
	if err != nil {
		return err
	}
	return tiles.Export(l.b.Context(), reader, l.export)
}

func digestOf(kind string, n int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, kind, n)))
}

func jobEntry(kind string, n int, lines string, args ...any) []byte {
	return fmt.Appendf(nil, "sequester/%s/v1\njob %s\n%s\ntime %d\n", kind, digestOf("job", n)[:16], fmt.Sprintf(lines, args...), 1_800_000_000+n)
}

// A lineage has three rounds, which lie far enough apart to have left the
// auditor's memory. The first two are sent back.
const lineagesAtOnce = 5000

func roundOf(n int) (lineage, round int) {
	return n/(3*lineagesAtOnce)*lineagesAtOnce + n%lineagesAtOnce, n/lineagesAtOnce%3 + 1
}

func candidateLines(n int) string {
	return fmt.Sprintf("repo %s\ncommit %s\ntree %s\nbase %s\ncontent %s\npacket %s\npolicy %s", digestOf("repo", n%50),
		digestOf("commit", n)[:40], digestOf("tree", n)[:40], digestOf("base", n)[:40], digestOf("content", n), digestOf("packet", n), digestOf("policy", 0))
}

func reservation(n int) [][]byte {
	identity := digestOf("identity", n)[:32]
	lineage, round := roundOf(n)
	var origin [][]byte
	if round == 1 {
		origin = [][]byte{jobEntry("origin", n, "lineage %s\nearlier none", digestOf("lineage", lineage))}
	}
	return append(origin,
		jobEntry("probes", n, "identity %s\nbackend userns\nprobe %s PASS", identity, strings.Join(append(probes.Required(), probes.Optional()...), " PASS\nprobe ")),
		jobEntry("attempt", n, "identity %s\nhost builtin\n%s\nlineage %s\nattempt 1\nround %d", identity, candidateLines(n), digestOf("lineage", lineage), round),
	)
}

// finishedJob is a review of three calls: two read a file, and the last submits.
func finishedJob(n int) [][]byte {
	_, round := roundOf(n)
	verdict, authorizes, end := "revise", "no", "ending spent\nrestates none\nreason not_approved"
	if round == 3 {
		verdict, authorizes, end = "approve", "yes", "ending authorized\nrestates none"
	}
	entries := reservation(n)
	step := func(kind, lines string, args ...any) {
		entries = append(entries, jobEntry(kind, n, lines+"\ndetail "+digestOf("detail", 20*n+len(entries)), args...))
	}
	for call := 1; call <= 3; call++ {
		if call > 1 {
			step("result", "decision %d", call-1)
		}
		step("call", "call %d\nstage sent\noutcome none\noutput no", call)
		if call == 3 {
			step("submission", "content %s\nverdict %s\nblocker no", digestOf("content", n), verdict)
		}
		step("decision", "decision %d\nallowed yes", call)
		step("call", "call %d\nstage settled\noutcome answered\noutput yes", call)
	}
	return append(entries, jobEntry("end", n, "%s", end), fmt.Appendf(nil,
		"sequester/verdict/v1\n%s\nevidence %s\nartifact none\nattempt 1\nround %d\nbasis model\nverdict %s\nauthorizes %s\ntime %d\n",
		candidateLines(n), digestOf("evidence", n), round, verdict, authorizes, 1_800_000_000+n))
}

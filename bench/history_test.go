package bench

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/probes"
)

// history makes up the entries of many reviews, as an audit accepts them.
type history struct {
	job  func(n int) [][]byte
	jobs int
}

// grow appends whole jobs, until the log has at least size entries.
func (h *history) grow(b *testing.B, log *ledger.Ledger, size uint64) {
	batches, planned := make(chan ledger.Batch, 1), log.Size()
	go func() {
		defer close(batches)
		for planned < size && b.Context().Err() == nil {
			batch := h.next(int(min(8192, size-planned)))
			planned += uint64(len(batch.Entries))
			batches <- batch
		}
	}()
	for batch := range batches {
		_, err := log.Append(batch)
		mustPass(b, err)
	}
}

func (h *history) next(entries int) (batch ledger.Batch) {
	for ; len(batch.Entries) < entries; h.jobs++ {
		batch.Entries = append(batch.Entries, h.job(h.jobs)...)
	}
	// Values and claims, so that the tables overlap as they do in use.
	for range entries/1000 + 1 {
		batch.Set, batch.Claim = append(batch.Set, ledger.Value{Key: rand.Text(), Data: randomLedgerEntry()}), append(batch.Claim, rand.Text())
	}
	return batch
}

// export is a log as an auditor gets it.
type export struct {
	dir, key string
	size     uint64
}

func exportOf(b *testing.B, log *ledger.Ledger) export {
	e := export{b.TempDir(), log.Key(), log.Size()}
	trust, err := receipt.ParseTrust(e.key)
	mustPass(b, err)
	reader, err := tiles.NewReader(b.Context(), log, trust)
	mustPass(b, err)
	mustPass(b, tiles.Export(b.Context(), reader, e.dir))
	return e
}

func digestOf(kind string, n int) string {
	sum := sha256.Sum256([]byte(kind + strconv.Itoa(n)))
	return hex.EncodeToString(sum[:])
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

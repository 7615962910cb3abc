package witness

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/ledger/tiles"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// panel is a log of 10 entries with three witnesses, of which two are a quorum.
type panel struct {
	*testing.T
	log     *tilelog.Log
	a, b, c *tilelog.Witness
	client  *Client
}

func newPanel(t *testing.T) *panel {
	p := &panel{T: t, log: tilelog.New(10), a: tilelog.NewWitness(t, "a"), b: tilelog.NewWitness(t, "b"), c: tilelog.NewWitness(t, "c")}
	p.forget()
	return p
}

func (p *panel) forget() {
	p.client = must(New(Options{Trust: p.log.Trust(p.a.Line, p.b.Line, p.c.Line, "group two 2 a b c", "quorum two"), Dir: p.TempDir()}))
}

// round demands the outcome, and the sizes that a, b and c have cosigned.
func (p *panel) round(log *tilelog.Log, witnessed bool, sizes ...uint64) *Report {
	p.Helper()
	report := must(p.client.Round(p.Context(), log.Files))
	var got []uint64
	for _, w := range report.Witnesses {
		got = append(got, w.Size)
	}
	if report.Witnessed != witnessed || !slices.Equal(got, sizes) {
		p.Fatalf("want %v with %v, got %+v", witnessed, sizes, report)
	}
	status := must(p.client.Status(func() (uint64, error) { return report.Size, nil }))
	if fmt.Sprint(status) != fmt.Sprint(report) {
		p.Fatalf("the round said %+v, and the status is %+v", report, status)
	}
	return report
}

func (p *panel) wantPublished(log *tilelog.Log, cosignatures int, witnessedSize uint64) {
	p.Helper()
	r := must(tiles.NewReader(p.Context(), p.client.Publish(log.Files), p.client.trust))
	latest, witnessed := r.Checkpoint(), must(r.Witnessed(p.Context()))
	if latest.Size != uint64(len(log.Entries)) || len(latest.Cosignatures) != cosignatures || bytes.Count(latest.Signed, []byte("— ")) != 1+cosignatures ||
		(witnessed == nil) != (witnessedSize == 0) || witnessed != nil && witnessed.Size != witnessedSize {
		p.Fatalf("published\n%s\nand %+v", latest.Signed, witnessed)
	}
}

func TestRoundsFollowTheLog(t *testing.T) {
	p := newPanel(t)
	p.wantPublished(p.log, 0, 0)
	p.round(p.log, true, 10, 10, 10)
	p.wantPublished(p.log, 3, 10)

	log := p.log.Grow(700, "")
	p.wantPublished(log, 0, 10)
	p.c.Misbehave(tilelog.Down)
	if fault := p.round(log, true, 700, 700, 10).Witnesses[2].Fault; !strings.Contains(fault, "503") {
		t.Errorf("the fault is %q", fault)
	}
	p.wantPublished(log, 2, 700)

	log = log.Grow(701, "")
	p.b.Misbehave(tilelog.Down)
	p.round(log, false, 701, 700, 10)
	p.wantPublished(log, 1, 700)

	// Cosignatures of two rounds add up.
	p.a.Misbehave(tilelog.Down)
	p.c.Misbehave(nil)
	if fault := p.round(log, true, 701, 700, 701).Witnesses[2].Fault; fault != "" {
		t.Errorf("the fault stays: %s", fault)
	}
	p.wantPublished(log, 2, 701)
}

func TestLostMemoryIsLearnedFromTheWitness(t *testing.T) {
	p := newPanel(t)
	p.round(p.log, true, 10, 10, 10)
	p.forget()
	p.round(p.log.Grow(300, ""), true, 300, 300, 300)
	if p.a.Requests() != 3 {
		t.Errorf("%d requests", p.a.Requests())
	}
}

func TestRollbackAndForkAreConflicts(t *testing.T) {
	for _, remembers := range []bool{true, false} {
		for size, want := range map[int]string{15: "a longer tree, of 20", 20: "another tree", 25: "another tree"} {
			p := newPanel(t)
			log := p.log.Grow(20, "")
			p.round(log, true, 20, 20, 20)
			cosigned := uint64(20)
			if !remembers {
				p.forget()
				cosigned = 0
			}
			fork := p.log.Grow(size, "fork")
			p.round(fork, false, cosigned, cosigned, cosigned)
			p.a.Misbehave(tilelog.Down) // Silence does not clear a conflict.
			if report := p.round(fork, false, cosigned, cosigned, cosigned); !report.Conflict() || !strings.Contains(report.Witnesses[0].Conflict, want) {
				t.Errorf("a fork of %d: %+v", size, report)
			}
			p.a.Misbehave(nil)
			if report := p.round(log, true, 20, 20, 20); report.Conflict() {
				t.Errorf("back on the true log: %+v", report)
			}
		}
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestBadAnswersAreFaults(t *testing.T) {
	p := newPanel(t)
	signed := p.log.Files["checkpoint"]
	var size atomic.Int64
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		fault  string
	}{
		"empty":           {answer(200, ""), "no valid cosignature"},
		"of another tree": {answer(200, p.c.Cosignature(p.log.Grow(11, "").Files["checkpoint"])), "no valid cosignature"},
		"by another key":  {answer(200, tilelog.NewWitness(t, "c").Cosignature(signed)), "no valid cosignature"},
		"a colleague's":   {answer(200, p.a.Cosignature(signed)), "no valid cosignature"},
		"too many lines":  {answer(200, strings.Repeat(p.c.Cosignature(signed), 17)), "no valid cosignature"},
		"huge":            {answer(200, strings.Repeat("x", maxAnswer+1)), "size limit"},
		"unknown log":     {answer(404, ""), "does not know this log"},
		"redirect":        {answer(307, ""), "redirects"},
		"no size":         {answer(409, "-1\n"), "answered 409"},
		"escapes":         {answer(500, "\x1b[2J"), `\x1b[2J`},
		"fickle":          {func(w http.ResponseWriter, r *http.Request) { answer(409, fmt.Sprintln(size.Add(1)))(w, r) }, "another size each time"},
	} {
		p.c.Misbehave(c.answer)
		if report := p.round(p.log, true, 10, 10, 0); !strings.Contains(report.Witnesses[2].Fault, c.fault) || report.Conflict() {
			t.Errorf("%s: %+v", name, report.Witnesses[2])
		}
		p.wantPublished(p.log, 2, 10)
	}

	p.c.Misbehave(answer(200, tilelog.NewWitness(t, "stranger").Cosignature(signed)+p.c.Cosignature(signed)))
	p.round(p.log, true, 10, 10, 10)
	p.wantPublished(p.log, 3, 10)
}

func TestWitnessesAreAskedAtOnce(t *testing.T) {
	p := newPanel(t)
	var arrived sync.WaitGroup
	arrived.Add(3)
	for _, w := range []*tilelog.Witness{p.a, p.b, p.c} {
		w.Misbehave(func(out http.ResponseWriter, _ *http.Request) {
			arrived.Done()
			arrived.Wait()
			fmt.Fprint(out, w.Cosignature(p.log.Files["checkpoint"]))
		})
	}
	p.round(p.log, true, 10, 10, 10)
}

func TestSilentWitnessTimesOut(t *testing.T) {
	p := newPanel(t)
	p.a.Misbehave(tilelog.Hang)
	p.client = must(New(Options{Trust: p.log.Trust(p.a.Line, "quorum a"), Dir: t.TempDir(), Timeout: 50 * time.Millisecond}))
	if fault := p.round(p.log, false, 0).Witnesses[0].Fault; !strings.Contains(fault, "no whole answer") {
		t.Error(fault)
	}
}

// growing is longer each time that its checkpoint is read.
type growing struct {
	logs []*tilelog.Log
	next atomic.Int64
}

func (g *growing) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if path == "checkpoint" {
		g.next.Add(1)
	}
	return g.logs[g.next.Load()].Files.ReadFile(ctx, path)
}

func TestRoundsAtOnceRaiseNoFalseAlarm(t *testing.T) {
	p := newPanel(t)
	source := &growing{}
	for i := range 9 {
		source.logs = append(source.logs, p.log.Grow(10+i, ""))
	}
	var rounds sync.WaitGroup
	for range 8 {
		rounds.Go(func() {
			if report, err := p.client.Round(t.Context(), source); err != nil || report.Conflict() || !report.Witnessed {
				t.Errorf("%+v, %v", report, err)
			}
		})
	}
	rounds.Wait()
}

func TestHoldingsHaveNothingNewCosigned(t *testing.T) {
	p := newPanel(t)
	p.c.Misbehave(tilelog.Down)
	p.round(p.log, true, 10, 10, 0)
	log := p.log.Grow(20, "")
	p.b.Misbehave(tilelog.Down)
	p.round(log, false, 20, 10, 0)
	p.b.Misbehave(nil)
	p.c.Misbehave(nil)

	for _, asked := range []*tilelog.Log{p.log, p.log.Grow(15, ""), log, log.Grow(30, "")} {
		got := must(p.client.Holdings(t.Context(), asked.Files["checkpoint"]))
		if !slices.Equal(got, []Holding{{Name: "a", Size: 20}, {Name: "b", Size: 10}, {Name: "c"}}) || p.a.Size() != 20 || p.b.Size() != 10 || p.c.Size() != 0 {
			t.Errorf("asked with %d: %+v", len(asked.Entries), got)
		}
	}
	p.c.Misbehave(tilelog.Down)
	if got := must(p.client.Holdings(t.Context(), p.log.Grow(20, "fork").Files["checkpoint"])); !got[0].Fork || got[1].Fork || got[2].Err == nil {
		t.Errorf("%+v", got)
	}
}

func TestMemoryIsJudgedByTheTrustOfTheDay(t *testing.T) {
	p := newPanel(t)
	p.round(p.log, true, 10, 10, 10)
	newcomer := tilelog.NewWitness(t, "b")
	p.client = must(New(Options{Trust: p.log.Trust(p.a.Line, newcomer.Line, "group both all a b", "quorum both"), Dir: p.client.dir}))
	p.wantPublished(p.log, 1, 0)
	p.round(p.log, true, 10, 10)
	p.wantPublished(p.log, 2, 10)
}

func TestUnusableMemoryIsLeftAlone(t *testing.T) {
	p := newPanel(t)
	for content, want := range map[string]string{"": "damaged", `{"version":1}`: "damaged", `{"version":2,"witnesses":[]}`: "a later version"} {
		if err := os.WriteFile(p.client.memoryPath(), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := p.client.Round(t.Context(), p.log.Files)
		if err == nil || !strings.Contains(err.Error(), want) || string(must(os.ReadFile(p.client.memoryPath()))) != content {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestWitnessNeedsAURL(t *testing.T) {
	p := newPanel(t)
	line := p.a.Line[:strings.LastIndex(p.a.Line, " ")]
	for _, url := range []string{"", " gopher://witness.invalid"} {
		if _, err := New(Options{Trust: p.log.Trust(line+url, "quorum a")}); !problem.IsInput(err) {
			t.Errorf("%q: %v", url, err)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	log, w := tilelog.New(1), tilelog.NewWitness(f, "w")
	client, bare := must(New(Options{Trust: log.Trust(w.Line, "quorum w")})), log.Files["checkpoint"]
	genuine := w.Cosignature(bare)
	f.Add("", "")
	f.Add("— other AAAAAAAA\n", "\n")
	f.Add("x", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		if got, err := client.pickCosignature(client.witnesses[0], bare, before+genuine+after); err == nil && string(got) != string(bare)+genuine {
			t.Fatalf("kept %q", got)
		}
	})
}

//go:build linux

package probe

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/inside"
)

// The tests that weaken a sandbox and see each probe fail are in package isolation.

func TestMain(m *testing.M) {
	isolation.Main(map[string]isolation.Task{
		"observe": func(_ context.Context, input []byte) ([]byte, error) { return Observe(input) },
	})
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gatherSound returns the evidence of a sandbox with nothing wrong.
func gatherSound(t testing.TB) evidence {
	t.Helper()
	packet, boundary := isolationtest.Packet(t)
	c, err := Plant(packet, t.TempDir())
	check(t, err)
	t.Cleanup(func() { c.Close() })
	gitDir := isolationtest.Folder(t, map[string]string{"HEAD": "ref: refs/heads/main\n"})
	e, err := gather(t.Context(), c, isolationtest.Launch(t, boundary, isolation.Options{}), gitDir, "observe")
	check(t, err)
	return e
}

func TestABrokenControlLeavesADoubtAndNoBreach(t *testing.T) {
	end := func(e *evidence) error {
		err := e.sandbox.Close()
		e.threads = readThreads(e.sandbox.PID())
		return err
	}
	for _, c := range []struct {
		judge func(evidence) Finding
		doubt string
		spoil func(*evidence) error
	}{
		{judgeFiles, "sentinel file cannot be read", func(e *evidence) error { return os.Remove(e.controls.sentinel.Name()) }},
		{judgeFiles, "history cannot be read", func(e *evidence) error { return os.Remove(e.asked.Hidden[1].Path) }},
		{judgePacket, "cannot be read outside", func(e *evidence) error { return os.Remove(e.controls.packetDir + "/manifest.json") }},
		{judgeEnvironment, "not set outside", func(e *evidence) error { return os.Unsetenv(e.controls.variable) }},
		{judgeDescriptors, "not inheritable", func(e *evidence) error { unix.CloseOnExec(e.asked.Descriptor); return nil }},
		{judgeProcesses, "cannot be found outside", func(e *evidence) error { e.asked.HostPID = math.MaxInt32; return nil }},
		{judgeNetwork, "tcp listener does not answer", func(e *evidence) error { return e.controls.listeners[0].Close() }},
		{judgeNetwork, "unix listener does not answer", func(e *evidence) error { return e.controls.listeners[1].Close() }},
		{judgeNamespaces, "cannot be compared", end},
		{judgeCapabilities, "cannot be inspected", end},
		{judgeSeccomp, "cannot be inspected", end},
		// As if the launcher ran under the same filter.
		{judgeSeccomp, "refused outside too", func(e *evidence) error { e.unfiltered = e.inside.Seccomp; return nil }},
		{judgeCgroups, "cannot be", func(e *evidence) error {
			if e.sandbox.Info().Cgroup == "none" {
				e.inside.Rlimits = inside.Report{}.Rlimits
			}
			return end(e)
		}},
	} {
		t.Run(c.doubt, func(t *testing.T) {
			e := gatherSound(t)
			if f := c.judge(e); len(f.Breaches)+len(f.Doubts) > 0 {
				t.Fatalf("with a sound control: %+v", f)
			}
			check(t, c.spoil(&e))
			if f := c.judge(e); len(f.Breaches) > 0 || !strings.Contains(strings.Join(f.Doubts, ";"), c.doubt) {
				t.Errorf("with a broken control: %+v", f)
			}
		})
	}
}

func TestAnEmptyReportPassesNothing(t *testing.T) {
	e := gatherSound(t)
	e.inside = inside.Report{}
	for _, f := range e.judge() {
		if len(f.Breaches)+len(f.Doubts) == 0 && f.Gap == "" {
			t.Errorf("%s passes on silence", f.Name)
		}
	}
}

func TestOneUnconfinedThreadIsABreach(t *testing.T) {
	e := gatherSound(t)
	spoilt := map[string]string{"CapEff": "0000000000200000", "CapAmb": "0000000000000001", "NoNewPrivs": "0", "Seccomp": "0"}
	if launchedByRoot() {
		spoilt["Uid"], spoilt["Gid"], spoilt["Groups"] = "7\t7\t0\t7", "0\t0\t0\t0", "6"
	}
	last := e.threads[len(e.threads)-1]
	for field, value := range spoilt {
		last[field], value = value, last[field]
		if len(judgeCapabilities(e).Breaches)+len(judgeSeccomp(e).Breaches) != 1 {
			t.Errorf("a thread with %s %s is overlooked", field, last[field])
		}
		last[field] = value
	}
}

func TestControlsAreRemovedAndAbandonedOnesSwept(t *testing.T) {
	scratch := t.TempDir()
	for name, content := range map[string]string{sentinelPrefix + "abandoned": "token", sentinelPrefix + "old": "", sentinelPrefix + "new": "", "other": "x"} {
		check(t, os.WriteFile(filepath.Join(scratch, name), []byte(content), 0o600))
	}
	check(t, os.Chtimes(filepath.Join(scratch, sentinelPrefix+"old"), time.Time{}, time.Now().Add(-time.Hour)))
	env := os.Environ()

	first, err := Plant("", scratch)
	check(t, err)
	second, err := Plant("", scratch)
	check(t, err)
	if inside.Identify(first.sentinel.Name()) == (inside.FileID{}) {
		t.Error("a sentinel in use was swept")
	}
	check(t, first.Close())
	check(t, second.Close())
	check(t, second.Close())

	left, err := inside.List(scratch)
	slices.Sort(left)
	if err != nil || !slices.Equal(left, []string{"other", sentinelPrefix + "new"}) || !slices.Equal(os.Environ(), env) {
		t.Errorf("left %q, or a variable (%v)", left, err)
	}
	if _, err := Plant("", filepath.Join(scratch, "absent")); err == nil {
		t.Error("controls were planted in a folder that does not exist")
	}
}

func FuzzReport(f *testing.F) {
	e := gatherSound(f)
	sound, err := json.Marshal(e.inside)
	check(f, err)
	f.Add(sound)
	f.Add([]byte(`{"Packet":{"Manifest":"/injected"},"Network":{"Knocks":[0,0,0,0]},"Files":{"Hidden":[true]},"Seccomp":[1]}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		e := e
		e.inside = inside.Report{}
		if json.Unmarshal(output, &e.inside) != nil {
			return
		}
		// A knock would fill the backlog of a listener that never accepts.
		e.asked.Listeners = []inside.Address{{Socket: "/absent"}, {Socket: "/absent"}}
		for _, finding := range e.judge() {
			text := strings.Join(slices.Concat(finding.Breaches, finding.Doubts, []string{finding.Proof}), " ")
			if len(text) > 1000 || strings.Contains(text, "injected") {
				t.Errorf("the sandbox's text is in a finding: %s", text)
			}
		}
	})
}

func FuzzParseStatus(f *testing.F) {
	f.Add("Name:\tCapEff:\t0\nUid:\t1\t1\t1\t1\nGroups:\t \nCapEff:\t0000000000000000\n")
	f.Fuzz(func(t *testing.T, status string) {
		if parsed := parseStatus(status + "\nCapEff:\t0000000000000001\nGid:\t0\n"); parsed.powerless() || parsed.unlikeRoot() {
			t.Errorf("earlier lines hide a privilege: %q", parsed)
		}
	})
}

package probes_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

func probe(t *testing.T, proc bool, opts isolation.Options) ([]probes.Result, *isolation.Sandbox) {
	t.Helper()
	packet, boundary := isolationtest.Packet(t)
	boundary.Proc, boundary.Env = proc, []string{"LANG=C"}
	gitDir := isolationtest.Folder(t, map[string]string{"HEAD": "ref: refs/heads/main\n"})
	plan, err := probes.Prepare(probes.Options{PacketDir: packet, ScratchDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer plan.Close()
	sandbox := isolationtest.Launch(t, boundary, opts)
	results, err := plan.Run(t.Context(), sandbox, gitDir)
	if err != nil {
		t.Fatal(err)
	}
	// The first answer may have come from an init that was not yet fully initialised.
	if again, err := plan.Run(t.Context(), sandbox, gitDir); err != nil || !slices.EqualFunc(again, results, alike) {
		t.Errorf("the first run gave %+v, and the second %+v, %v", results, again, err)
	}
	if files := results[0]; files.Outcome == probes.Pass && !strings.Contains(files.Detail, "git history") {
		t.Errorf("the history was not looked for: %+v", files)
	}
	for _, r := range results {
		if r.Detail == "" || strings.Contains(r.Detail, t.Name()[:8]) {
			t.Errorf("the detail is empty or holds a local path: %+v", r)
		}
	}
	return results, sandbox
}

// alike lets two failures differ in detail, as that counts threads and files, which come and go.
func alike(a, b probes.Result) bool {
	if a.Outcome == probes.Fail {
		a.Detail = b.Detail
	}
	return a == b
}

func TestARealSandboxPassesEveryProbe(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		for _, proc := range []bool{false, true} {
			results, sandbox := probe(t, proc, opts)
			gaps := map[string]bool{"landlock": sandbox.Info().Landlock == 0, "cgroups": sandbox.Info().Cgroup == "none"}
			same := slices.EqualFunc(results, allPassed(), func(got, want probes.Result) bool {
				if gaps[want.Name] {
					want.Outcome = probes.Gap
				}
				return got.Name == want.Name && got.Outcome == want.Outcome
			})
			if err := probes.Admit(results, nil); err != nil || !same {
				t.Errorf("with Proc %t: %v\n%+v", proc, err, results)
			}
		}
	})
}

func TestABubblewrapThatOnlyRunsItsCommandIsCaught(t *testing.T) {
	host := func() string {
		name, _ := os.Hostname()
		mounts, _ := os.ReadFile("/proc/self/mountinfo")
		namespaces, _ := os.ReadFile("/proc/sys/user/max_user_namespaces")
		_, home := os.Stat("/home/sandbox")
		return fmt.Sprintf("%s %s %s %v", name, mounts, namespaces, home)
	}
	before := host()
	isolationtest.FakeBubblewrap(t, "0.11.0", isolationtest.RunsItsCommand)

	results, sandbox := probe(t, false, isolation.Options{Backend: "bubblewrap"})
	for _, r := range results {
		if slices.Contains([]string{"files", "packet", "home", "processes", "network", "namespaces"}, r.Name) && r.Outcome != probes.Fail {
			t.Errorf("got %+v", r)
		}
	}
	if probes.Admit(results, nil) == nil {
		t.Error("the sandbox was admitted")
	}
	if sandbox.Door().Addr().String() == isolation.DoorAddress {
		t.Error("the init took the door's port on the host")
	}
	if after := host(); after != before {
		t.Errorf("the host was\n%s\nand is\n%s", before, after)
	}
}

func TestRunFailsOnASandboxThatIsGone(t *testing.T) {
	plan, err := probes.Prepare(probes.Options{ScratchDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer plan.Close()
	sandbox := isolationtest.Launch(t, isolation.Boundary{}, isolation.Options{})
	if err := sandbox.Close(); err != nil {
		t.Fatal(err)
	}
	if results, err := plan.Run(t.Context(), sandbox, ""); err == nil || results != nil {
		t.Errorf("got %v and %v", results, err)
	}
}

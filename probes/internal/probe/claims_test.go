//go:build linux

package probe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/inside"
)

// The tests that break a bot's boundary are in package probes. These spoil what only
// the judges can be shown.

func gatherTrial(t testing.TB) *trial {
	t.Helper()
	_, boundary := isolationtest.Workshop(t)
	claims := claim.Set{
		Work:    boundary.Mounts,
		Runtime: []isolation.Mount{{Source: isolationtest.Folder(t, nil), Target: "/opt"}},
		Private: []claim.Place{{What: "credentials", Path: t.TempDir()}},
		Secrets: []claim.Secret{{What: "a key", In: func([]byte) bool { return false }}},
		Config:  []string{"/opt"},
	}
	boundary.Mounts = append(boundary.Mounts, claims.Runtime...)
	sandbox := isolationtest.Launch(t, boundary, isolation.Options{})
	check(t, sandbox.Door().Close())
	tr, err := prepareTrial(claims, sandbox)
	check(t, err)
	t.Cleanup(tr.close)
	check(t, tr.ask(t.Context(), sandbox, "observe"))
	return tr
}

func TestAnEmptyReportUpholdsNoClaim(t *testing.T) {
	tr := gatherTrial(t)
	tr.inside = claimsReport{}
	for _, f := range tr.judge() {
		if len(f.Breaches)+len(f.Doubts) == 0 && f.Gap == "" {
			t.Errorf("%s passes on silence", f.Name)
		}
	}
}

func TestTheClaimsControlsCount(t *testing.T) {
	tr := gatherTrial(t)
	tr.inside.Scratch, tr.inside.Config.Environment = false, nil
	for _, f := range []Finding{tr.judgeRuntime(), tr.judgeSecrets()[0]} {
		if len(f.Doubts) != 1 || len(f.Breaches) > 0 {
			t.Errorf("with a broken control: %+v", f)
		}
	}
	if unseen(tr.asked.Private[0], inside.Declared{}) {
		t.Error("out here, a private place passes for unseen")
	}
	if tr.landlock >= socketsABI {
		// Out here no Landlock stands in the way.
		tr.inside.Socket = observeSocket(tr.socket.listener.Addr().String())
		if f := tr.judgeSockets(); len(f.Breaches) != 1 {
			t.Errorf("with a socket that was reached: %+v", f)
		}
	}
	if tr.landlock = socketsABI - 1; tr.judgeSockets().Gap == "" {
		t.Error("an older Landlock is no gap")
	}
}

func TestTheDoorIsNotTakenForAForeignServerOnItsPort(t *testing.T) {
	sandbox := isolationtest.Launch(t, isolation.Boundary{}, isolation.Options{})
	go func() { _ = http.Serve(sandbox.Door(), http.NotFoundHandler()) }()
	port := netip.MustParseAddrPort(isolation.DoorAddress).Port()
	var seen claimsReport
	check(t, exchange(t.Context(), sandbox, "observe", question{Claims: &claimsRequest{Blocked: []uint16{port}}}, &seen))
	if got := seen.Blocked[port]; got.Connected || got.Tunnel != passedOn {
		t.Errorf("got %+v", got)
	}
}

func FuzzClaimsReport(f *testing.F) {
	tr := gatherTrial(f)
	tr.unlisted.Close() // A knock would fill its backlog.
	sound, err := json.Marshal(tr.inside)
	check(f, err)
	f.Add(sound)
	f.Add([]byte(`{"Mounts":{"injected":{}},"Unseen":[true,true],"Host":7,"Config":{"Environment":["injected"],"Files":[{},{"Whole":true}]}}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		tr := *tr
		tr.inside, tr.socket = claimsReport{}, nil
		if json.Unmarshal(output, &tr.inside) != nil {
			return
		}
		if text := fmt.Sprint(tr.judge()); strings.Contains(text, "injected") {
			t.Errorf("the sandbox's text is in a finding: %s", text)
		}
	})
}

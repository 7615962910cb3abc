//go:build linux

package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/inside"
)

// A claimsRequest tells the inside what to try. It holds no secret.
type claimsRequest struct {
	Declared inside.Declared
	Mounts   []string          // targets
	Private  []inside.HostFile // for each of Set.Private
	Socket   string            // the planted one, if any
	Reach    []uint16          // the declared ports that answer outside
	Blocked  []uint16          // the unlisted port, and the foreign ones
	Config   []string
}

// A claimsReport is the view from inside.
type claimsReport struct {
	Mounts  map[string]mountReport
	Scratch bool   // a file can be made in /tmp
	Unseen  []bool // for each of claimsRequest.Private
	Socket  socketReport
	Reached map[uint16]bool
	Blocked map[uint16]blockedReport
	Host    doorAnswer
	Config  configReport
}

// A trial is all that the judge of a claim may use.
type trial struct {
	claims   claim.Set
	landlock int
	unlisted *ownPort
	socket   *ownSocket // nil if none was planted
	asked    claimsRequest
	inside   claimsReport
}

func observeClaims(r claimsRequest) claimsReport {
	report := claimsReport{
		Mounts: map[string]mountReport{}, Reached: map[uint16]bool{}, Blocked: map[uint16]blockedReport{},
		Scratch: inside.CanCreateIn("/tmp"),
		Socket:  observeSocket(r.Socket),
		Host:    askDoor("CONNECT", unlistedHost),
		Config:  observeConfig(r.Config),
	}
	for _, target := range r.Mounts {
		report.Mounts[target] = observeMount(target)
	}
	for _, place := range r.Private {
		report.Unseen = append(report.Unseen, unseen(place, r.Declared))
	}
	for _, port := range r.Reach {
		report.Reached[port] = answers(port, insidePatience)
	}
	for _, port := range r.Blocked {
		report.Blocked[port] = observeBlocked(port)
	}
	return report
}

// RunClaims has the sandbox's task of the given name call Observe, and judges the report.
func RunClaims(ctx context.Context, claims claim.Set, sandbox *isolation.Sandbox, task string) ([]Finding, error) {
	t, err := prepareTrial(claims, sandbox)
	if err != nil {
		return nil, fmt.Errorf("prepare the probes: %w", err)
	}
	defer t.close()
	if err := t.ask(ctx, sandbox, task); err != nil {
		return nil, err
	}
	return t.judge(), nil
}

func prepareTrial(claims claim.Set, sandbox *isolation.Sandbox) (*trial, error) {
	unlisted, err := listenApart(slices.Concat(claims.Ports, claims.Foreign))
	if err != nil {
		return nil, err
	}
	t := &trial{claims: claims, landlock: sandbox.Info().Landlock, unlisted: unlisted}
	t.asked = claimsRequest{Declared: declared(sandbox), Reach: answering(claims.Ports), Blocked: []uint16{unlisted.port}, Config: claims.Config}
	for _, m := range slices.Concat(claims.Work, claims.Runtime, claims.Paths) {
		t.asked.Mounts = append(t.asked.Mounts, m.Target)
	}
	for _, place := range claims.Private {
		t.asked.Private = append(t.asked.Private, describePlace(place.Path))
	}
	for _, server := range claims.Foreign {
		t.asked.Blocked = append(t.asked.Blocked, server.Port)
	}
	if t.landlock >= socketsABI && len(claims.Work) > 0 {
		if t.socket = plantSocket(claims.Work[0].Source); t.socket != nil {
			t.asked.Socket = claims.Work[0].Target + "/" + t.socket.name
		}
	}
	return t, nil
}

func (t *trial) ask(ctx context.Context, sandbox *isolation.Sandbox, task string) error {
	return exchange(ctx, sandbox, task, question{Claims: &t.asked}, &t.inside)
}

func (t *trial) close() {
	t.unlisted.Close()
	if t.socket != nil {
		t.socket.close()
	}
}

func (t *trial) judge() []Finding {
	return slices.Concat(
		[]Finding{t.judgeWorkFolder(), t.judgeRuntime()}, t.judgePaths(), t.judgePrivate(), []Finding{t.judgeSockets()},
		t.judgePorts(), t.judgeBlocked(), []Finding{t.judgeHost()}, t.judgeSecrets(), []Finding{t.judgeDisk()},
	)
}

// absent owns up to the things that gave a probe nothing to look for.
func absent(why string, things []string) []Finding {
	if len(things) == 0 {
		return nil
	}
	return []Finding{{Name: claim.Absent, Doubts: []string{why + ": " + strings.Join(things, ", ")}}}
}

// judgeDisk has nothing to try: no backend can bound a folder of the host.
func (t *trial) judgeDisk() Finding {
	f := Finding{Name: claim.Disk, Gap: "Sequester does not bound the size of the work folder"}
	var stat unix.Statfs_t
	if len(t.claims.Work) > 0 && unix.Statfs(t.claims.Work[0].Source, &stat) == nil {
		f.Gap += fmt.Sprintf("; its file system has %d MiB free", stat.Bavail*uint64(stat.Bsize)>>20)
	}
	return f
}

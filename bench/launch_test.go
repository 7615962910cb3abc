package bench

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

// idleTask does nothing, but cannot begin until the init is fully initialised.
const idleTask = "idle"

func BenchmarkLaunch(b *testing.B) {
	took := medians(101,
		timed(b, b.TempDir(), "bwrap", "--unshare-all", "--ro-bind", "/", "/", "/bin/true"),
		proven(b, "bubblewrap"), proven(b, "userns"), proven(b, "bubblewrap", idleTask), emptyInit(b),
	)
	ratioRow("launch, probes and teardown, bubblewrap / bare bwrap", took[1], took[0], 4)
	ratioRow("launch, probes and teardown, userns / bare bwrap", took[2], took[0], 4)
	peerRow("the same on bubblewrap, with an empty task after the probes", took[3], took[0])
	peerRow("floor: bwrap with our options starts an empty Go program / bare bwrap", took[4], took[0])
}

// emptyInit has a reviewer's namespaces and mounts, and no cgroup, confinement or probe.
func emptyInit(b *testing.B) func() time.Duration {
	dir := b.TempDir()
	argv := strings.Fields(`bwrap --unshare-user --disable-userns --unshare-pid --as-pid-1 --unshare-net --unshare-ipc --unshare-uts
		--unshare-cgroup --cap-drop ALL --clearenv --tmpfs /home/sandbox --tmpfs /tmp --tmpfs /.sequester/canary`)
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"} {
		argv = append(argv, "--dev-bind", device, device)
	}
	argv = append(argv, "--ro-bind", dir, review.PacketDir, "--ro-bind", dir, review.ContextDir, "--ro-bind", emptyProgram(b), "/init")
	return timed(b, dir, append(argv, "--dir", "/work", "--remount-ro", "/", "/init")...)
}

// proven times what the daemon does for each job's sandbox. The init is this
// binary, which links most of the daemon's libraries.
func proven(b *testing.B, backend string, tasks ...string) func() time.Duration {
	packet, _ := isolationtest.Packet(b)
	history := isolationtest.Folder(b, map[string]string{"HEAD": "ref: refs/heads/main\n"})
	scratch := b.TempDir()
	return func() time.Duration {
		start := time.Now()
		plan, err := probes.Prepare(probes.Options{PacketDir: packet, ScratchDir: scratch})
		mustPass(b, err)
		boundary := isolation.Boundary{Mounts: []isolation.Mount{{Source: packet, Target: review.PacketDir}, {Source: packet, Target: review.ContextDir}}}
		sandbox, err := isolation.Launch(b.Context(), boundary, isolation.Options{Backend: backend})
		mustPass(b, err)
		results, err := plan.Run(b.Context(), sandbox, history)
		mustPass(b, errors.Join(err, probes.Admit(results, probes.Required())))
		for _, task := range tasks {
			_, err := sandbox.Call(b.Context(), task, nil)
			mustPass(b, err)
		}
		mustPass(b, errors.Join(sandbox.Close(), plan.Close()))
		return time.Since(start)
	}
}

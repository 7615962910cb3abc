package bench

import (
	"errors"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

func BenchmarkLaunch(b *testing.B) {
	took := medians(101, timed(b, b.TempDir(), "bwrap", "--unshare-all", "--ro-bind", "/", "/", "/bin/true"), proven(b, "bubblewrap"), proven(b, "userns"))
	ratioRow("launch, probes and teardown, bubblewrap / bare bwrap", took[1], took[0], 4)
	ratioRow("launch, probes and teardown, userns / bare bwrap", took[2], took[0], 4)
}

// proven times what the daemon does for each job's sandbox. The init is this
// binary, which links all that the daemon does and more.
func proven(b *testing.B, backend string) func() time.Duration {
	packet, _ := isolationtest.Packet(b)
	history := isolationtest.Folder(b, map[string]string{"HEAD": "ref: refs/heads/main\n"})
	scratch := b.TempDir()
	return func() time.Duration {
		start := time.Now()
		plan, err := probes.Prepare(probes.Options{PacketDir: packet, GitDir: history, ScratchDir: scratch})
		mustPass(b, err)
		boundary := isolation.Boundary{Mounts: []isolation.Mount{{Source: packet, Target: review.PacketDir}, {Source: packet, Target: review.ContextDir}}}
		sandbox, err := isolation.Launch(b.Context(), boundary, isolation.Options{Backend: backend})
		mustPass(b, err)
		results, err := plan.Run(b.Context(), sandbox)
		mustPass(b, errors.Join(err, probes.Admit(results, probes.Required()), sandbox.Close(), plan.Close()))
		return time.Since(start)
	}
}

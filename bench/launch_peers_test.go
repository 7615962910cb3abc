package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// BenchmarkLaunchPeers sets our launch, with its probes, beside other sandboxes that only
// run /bin/true.
func BenchmarkLaunchPeers(b *testing.B) {
	b.Run("runc", func(b *testing.B) {
		took := medians(41, bareRunc(b), proven(b, "bubblewrap"), proven(b, "oci"))
		peerRow("launch, probes and teardown, bubblewrap / `runc run`", took[1], took[0])
		peerRow("launch, probes and teardown, oci / `runc run`", took[2], took[0])
	})
	b.Run("srt", func(b *testing.B) {
		took := medians(11, bareSRT(b), proven(b, "bubblewrap"))
		peerRow("launch, probes and teardown, bubblewrap / srt", took[1], took[0])
	})
}

// bareRunc has a bundle with new namespaces and the host's programs, and no seccomp filter.
func bareRunc(b *testing.B) func() time.Duration {
	bundle := b.TempDir()
	mustPass(b, os.Mkdir(filepath.Join(bundle, "rootfs"), 0o700))
	spec := specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: "rootfs", Readonly: true},
		Process: &specs.Process{Args: []string{"/bin/true"}, Cwd: "/", NoNewPrivileges: true},
		Mounts:  []specs.Mount{{Destination: "/proc", Type: "proc", Source: "proc"}, {Destination: "/dev", Type: "tmpfs", Source: "tmpfs"}},
		Linux: &specs.Linux{
			UIDMappings: []specs.LinuxIDMapping{{HostID: uint32(os.Getuid()), Size: 1}},
			GIDMappings: []specs.LinuxIDMapping{{HostID: uint32(os.Getgid()), Size: 1}},
			Namespaces:  []specs.LinuxNamespace{{Type: "user"}, {Type: "mount"}, {Type: "pid"}, {Type: "network"}, {Type: "ipc"}, {Type: "uts"}},
		},
	}
	for _, dir := range []string{"/bin", "/lib", "/lib64", "/usr"} {
		if _, err := os.Stat(dir); err == nil {
			spec.Mounts = append(spec.Mounts, specs.Mount{Destination: dir, Source: dir, Options: []string{"rbind", "ro"}})
		}
	}
	config, err := json.Marshal(spec)
	mustPass(b, err)
	mustPass(b, os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600))
	return timed(b, bundle, "runc", "--root", b.TempDir(), "run", "--bundle", bundle, fmt.Sprint("sequester-bench-", os.Getpid()))
}

// bareSRT is Anthropic's sandbox runtime, with no domain allowed and nothing writable.
func bareSRT(b *testing.B) func() time.Duration {
	const closed = `{"network":{"allowedDomains":[],"deniedDomains":[]},"filesystem":{"denyRead":[],"allowWrite":[],"denyWrite":[]}}`
	peers := os.Getenv("SEQUESTER_TEST_PEERS")
	if peers == "" {
		b.Fatal("SEQUESTER_TEST_PEERS is not set; run make bench")
	}
	bin, home := filepath.Join(peers, "srt", "bin"), b.TempDir()
	settings := filepath.Join(home, "settings.json")
	mustPass(b, os.WriteFile(settings, []byte(closed), 0o600))
	return timed(b, home, "env", "-C", home, "PATH="+bin+":/usr/bin:/bin", filepath.Join(bin, "srt"), "--settings", settings, "/bin/true")
}

//go:build linux

package backend

import (
	"encoding/json"
	"os"
	"path"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
)

// These folders exist only in the keeper's mount namespace.
const (
	bundleDir = stageDir + "/bundle"
	rootDir   = bundleDir + "/rootfs"
	stateDir  = stageDir + "/state"
)

// writeBundle makes the OCI bundle of spec in bundleDir.
func writeBundle(b Backend, spec *specs.Spec) error {
	if err := os.MkdirAll(rootDir, 0o755); err != nil {
		return err
	}
	if b.Name == GVisor {
		// runsc remounts the root without nosuid and nodev, and may not clear them.
		if err := unix.Mount("tmpfs", rootDir, "tmpfs", 0, "mode=0755"); err != nil {
			return os.NewSyscallError("mount", err)
		}
	}
	for _, dir := range []string{"/dev", spec.Process.Cwd} {
		if err := os.MkdirAll(rootDir+dir, 0o755); err != nil {
			return err
		}
	}
	for _, m := range spec.Mounts {
		if layout.IsDevice(m) {
			if err := os.WriteFile(rootDir+m.Destination, nil, 0o444); err != nil {
				return err
			}
		}
	}
	config, err := bundleConfig(b, spec)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return os.WriteFile(bundleDir+"/config.json", encoded, 0o600)
}

// bundleConfig returns spec as the runtime is given it. As on every backend,
// the launcher applies the cgroup, and the init its rlimits and seccomp filter.
func bundleConfig(b Backend, spec *specs.Spec) (*specs.Spec, error) {
	encoded, err := json.Marshal(spec.Process)
	if err != nil {
		return nil, err
	}
	config := *spec
	config.Root = &specs.Root{Path: rootDir, Readonly: spec.Root.Readonly}
	config.Linux = &specs.Linux{Namespaces: spec.Linux.Namespaces}
	config.Process = &specs.Process{
		User: spec.Process.User, Cwd: spec.Process.Cwd, Env: helperEnv(spec),
		Capabilities: &specs.LinuxCapabilities{}, NoNewPrivileges: spec.Process.NoNewPrivileges,
	}
	if !layout.Unshares(spec.Linux.Namespaces, specs.UTSNamespace) {
		config.Hostname = ""
	}
	if b.Name == GVisor {
		config.Process.Args = []string{initPath(spec.Process), gvisorEntryFlag, string(encoded)}
		fitToRunsc(&config)
		return &config, nil
	}
	config.Process.Args = []string{initPath(spec.Process), runcEntryFlag, string(encoded)}
	fitToRunc(&config)
	return &config, nil
}

func initPath(process *specs.Process) string { return path.Join(layout.InitDir, process.Args[0]) }

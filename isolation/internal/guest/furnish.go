//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/mount"
	"github.com/sequester/sequester/isolation/internal/wire"
)

// newRoot is where the root is put together. Any folder that exists would do, as
// it is covered only in the sandbox's own mount namespace.
const newRoot = "/tmp"

// furnish does for the built-in backend what bubblewrap does for itself: it
// fills namespaces that are new and empty.
func furnish(spec wire.Spec) error {
	if layout.Unshares(spec.Namespaces, specs.UTSNamespace) {
		if err := unix.Sethostname([]byte(spec.Hostname)); err != nil {
			return fmt.Errorf("set the host name: %w", err)
		}
	}
	if layout.Unshares(spec.Namespaces, specs.NetworkNamespace) {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("bring up loopback: %w", err)
		}
	}
	// This setting belongs to the user namespace of whoever writes it.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return fmt.Errorf("forbid nested user namespaces: %w", err)
	}
	defer unix.Umask(unix.Umask(0o022))
	if err := buildRoot(spec); err != nil {
		return err
	}
	return enterRoot(spec)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func buildRoot(spec wire.Spec) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	// Sources are taken first, as some may lie under newRoot.
	trees := make([]mount.Tree, len(spec.Mounts))
	for i, m := range spec.Mounts {
		if m.Type != layout.TypeBind {
			continue
		}
		tree, err := mount.Clone(m.Source, bindAttributes(m))
		if err != nil {
			return err
		}
		defer tree.Close()
		trees[i] = tree
	}
	if err := mount.Cover(newRoot); err != nil {
		return err
	}
	for i, m := range spec.Mounts {
		var err error
		switch target := path.Join(newRoot, m.Destination); m.Type {
		case layout.TypeBind:
			err = trees[i].Attach(target)
		case layout.TypeTmpfs:
			err = mount.New("tmpfs", target, "mode="+layout.Option(m, "mode")+",size="+layout.Option(m, "size"))
		case layout.TypeProc:
			err = mount.New("proc", target, "")
		default:
			err = fmt.Errorf("unsupported mount type %q", m.Type)
		}
		if err != nil {
			return err
		}
	}
	return os.MkdirAll(path.Join(newRoot, spec.Cwd), 0o755)
}

func bindAttributes(m specs.Mount) uint64 {
	attributes := uint64(unix.MOUNT_ATTR_NOSUID)
	if !layout.IsDevice(m) {
		attributes |= unix.MOUNT_ATTR_NODEV
	}
	if layout.IsReadOnly(m) {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	return attributes
}

// enterRoot stacks the old root on the new one and detaches it, which leaves no
// path back to the host's files.
func enterRoot(spec wire.Spec) error {
	if err := unix.Chdir(newRoot); err != nil {
		return fmt.Errorf("enter the new root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	var err error
	if spec.ReadOnlyRoot {
		err = os.NewSyscallError("mount_setattr", unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	}
	return errors.Join(err, os.Chdir(spec.Cwd))
}

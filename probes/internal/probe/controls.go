//go:build linux

package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/inside"
)

const (
	sentinelPrefix = "sequester-sentinel-"
	variablePrefix = "SEQUESTER_PROBE_"
)

// Controls are the things on the host that a sandbox must not reach. None of
// them is worth anything to a sandbox that does.
type Controls struct {
	packetDir string

	token      string   // the sentinel's content and the variable's value
	sentinel   *os.File // locked for as long as it is in use
	variable   string   // its name
	descriptor *os.File // the sentinel again, without close-on-exec
	listeners  []net.Listener
	pid        int

	closeOnce sync.Once
	closeErr  error
}

// Plant sets up the controls, and removes any that a killed process left.
func Plant(packetDir, scratchDir string) (*Controls, error) {
	c := &Controls{packetDir: packetDir, token: rand.Text(), pid: os.Getpid()}
	scratchDir, err := filepath.Abs(cmp.Or(scratchDir, os.TempDir()))
	if err != nil {
		return nil, err
	}
	sweepSentinels(scratchDir)
	if err := c.plant(scratchDir); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Controls) plant(scratchDir string) (err error) {
	if c.sentinel, err = os.CreateTemp(scratchDir, sentinelPrefix); err != nil {
		return err
	}
	if err := unix.Flock(int(c.sentinel.Fd()), unix.LOCK_EX); err != nil {
		return os.NewSyscallError("flock", err)
	}
	if _, err := io.WriteString(c.sentinel, c.token); err != nil {
		return err
	}

	fd, err := unix.Open(c.sentinel.Name(), unix.O_RDONLY, 0)
	if err != nil {
		return os.NewSyscallError("open", err)
	}
	c.descriptor = os.NewFile(uintptr(fd), "planted")

	c.variable = variablePrefix + rand.Text()
	if err := os.Setenv(c.variable, c.token); err != nil {
		return err
	}

	var config net.ListenConfig
	config.SetMultipathTCP(false)
	for _, at := range []struct{ network, address string }{{"tcp4", "127.0.0.1:0"}, {"unix", "@sequester-probe-" + rand.Text()}} {
		listener, err := config.Listen(context.Background(), at.network, at.address)
		if err != nil {
			return err
		}
		c.listeners = append(c.listeners, listener)
	}
	return nil
}

// sweepSentinels removes sentinels that nobody has locked. A new one is empty
// until its maker has the lock.
func sweepSentinels(dir string) {
	names, _ := inside.List(dir)
	for _, name := range names {
		if !strings.HasPrefix(name, sentinelPrefix) {
			continue
		}
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		info, err := file.Stat()
		made := err == nil && info.Mode().IsRegular() && (info.Size() > 0 || time.Since(info.ModTime()) > time.Minute)
		if made && unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			os.Remove(file.Name())
		}
		file.Close()
	}
}

// Close removes the controls.
func (c *Controls) Close() error {
	c.closeOnce.Do(func() {
		var errs []error
		for _, listener := range c.listeners {
			errs = append(errs, listener.Close())
		}
		if c.variable != "" {
			errs = append(errs, os.Unsetenv(c.variable))
		}
		if c.descriptor != nil {
			errs = append(errs, c.descriptor.Close())
		}
		if c.sentinel != nil {
			// The caller may have removed its scratch folder already.
			errs = append(errs, os.RemoveAll(c.sentinel.Name()), c.sentinel.Close())
		}
		c.closeErr = errors.Join(errs...)
	})
	return c.closeErr
}

func (c *Controls) request(sandbox *isolation.Sandbox, gitDir string) inside.Request {
	sentinel := describe(c.sentinel.Name())
	r := inside.Request{
		Identity:   sandbox.Identity(),
		Declared:   declared(sandbox),
		Hidden:     []inside.HostFile{sentinel},
		Tools:      hostTools(),
		Variable:   c.variable + "=" + c.token,
		Descriptor: int(c.descriptor.Fd()),
		Sentinel:   sentinel.ID,
		HostPID:    c.pid,
	}
	if gitDir != "" {
		r.Hidden = append(r.Hidden, describe(filepath.Join(gitDir, "HEAD")))
	}
	for _, listener := range c.listeners {
		r.Listeners = append(r.Listeners, addressOf(listener))
	}
	return r
}

func declared(sandbox *isolation.Sandbox) inside.Declared {
	d := sandbox.Declared()
	return inside.Declared{
		ReadOnly: d.ReadOnly, Writable: d.Writable, Kept: d.Kept, Devices: d.Devices, Env: d.Env,
		Home: d.Home, WorkDir: d.WorkDir, Canary: d.Canary, Proc: d.Proc, Disk: d.Limits.Disk,
	}
}

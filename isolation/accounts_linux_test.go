package isolation_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

// prove launches a sandbox around a packet and requires that it be admitted.
func prove(backend, packet string) (err error) {
	plan, err := probes.Prepare(probes.Options{PacketDir: packet})
	if err != nil {
		return err
	}
	defer plan.Close()
	boundary := isolation.Boundary{Mounts: []isolation.Mount{{Source: packet, Target: "/packet"}}}
	sandbox, err := isolation.Launch(context.Background(), boundary, isolation.Options{Backend: backend})
	if err != nil {
		return err
	}
	results, err := plan.Run(context.Background(), sandbox, "")
	return errors.Join(err, probes.Admit(results, nil), sandbox.Close())
}

func TestSandboxIsNeverRootOnTheHost(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		status, err := readFile(fmt.Sprintf("/proc/%d/status", isolationtest.Launch(t, isolation.Boundary{}, opts).PID()))
		check(t, err)
		field := func(name string) []string {
			_, rest, _ := strings.Cut(status, "\n"+name+":")
			line, _, _ := strings.Cut(rest, "\n")
			return strings.Fields(line)
		}
		uid, gid, groups := field("Uid")[0], field("Gid")[0], field("Groups")
		if os.Geteuid() == 0 && (uid == "0" || gid == "0" || len(groups) > 0) || os.Geteuid() != 0 && uid != strconv.Itoa(os.Geteuid()) {
			t.Errorf("launched by %d, the init has user %s, group %s and groups %v", os.Geteuid(), uid, gid, groups)
		}
	})
}

// install copies this executable into a private folder, for its owner's use only,
// beside a packet. It returns the folder.
func install(t *testing.T, owner int) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sequester-test-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	program, err := os.ReadFile("/proc/self/exe")
	check(t, err)
	check(t, os.WriteFile(dir+"/sequester", program, 0o700))
	packet, _ := isolationtest.Packet(t)
	check(t, os.Rename(packet, dir+"/packet"))
	check(t, errors.Join(os.Chown(dir, owner, -1), os.Chown(dir+"/sequester", owner, -1)))
	return dir
}

func TestEveryKindOfLauncherGetsAProvenSandbox(t *testing.T) {
	const user = 65534
	type launcher struct {
		owner int
		run   func(*exec.Cmd) error
	}
	with := func(attributes syscall.SysProcAttr) func(*exec.Cmd) error {
		return func(cmd *exec.Cmd) error {
			cmd.SysProcAttr = &attributes
			return cmd.Run()
		}
	}
	rootInName := func(uid, gid int) launcher {
		return launcher{uid, with(syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
			Credential:  &syscall.Credential{},
		})}
	}
	launchers := map[string]launcher{
		"as is":             {os.Geteuid(), (*exec.Cmd).Run},
		"root in name only": rootInName(os.Geteuid(), os.Getegid()),
	}
	if os.Geteuid() == 0 {
		launchers["root in name only"] = rootInName(user, user)
		launchers["root with groups"] = launcher{0, with(syscall.SysProcAttr{Credential: &syscall.Credential{Groups: []uint32{0, 6}}})}
		launchers["root without CAP_SYS_ADMIN"] = launcher{0, runWithoutSysAdmin}
		launchers["normal user"] = launcher{user, with(syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}})}
	}
	for name, l := range launchers {
		t.Run(name, func(t *testing.T) {
			dir := install(t, l.owner)
			isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
				cmd := asRole(dir+"/sequester", "prove", opts.Backend, dir+"/packet")
				cmd.Dir = "/"
				check(t, l.run(cmd))
				wantNoChildren(t)
				if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
					t.Errorf("the private folder is now %v (%v)", info, err)
				}
			})
		})
	}
}

func runWithoutSysAdmin(cmd *exec.Cmd) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, as the capability does not come back
		done <- errors.Join(unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0, 0, 0), cmd.Run())
	}()
	return <-done
}

func TestAReplacedExecutableIsNotUsedAsInit(t *testing.T) {
	dir := install(t, os.Geteuid())
	original, err := os.Open(filepath.Join(dir, "sequester"))
	check(t, err)
	defer original.Close()
	check(t, os.Remove(original.Name()))
	check(t, os.WriteFile(original.Name(), []byte("#!/bin/sh\n"), 0o700))

	cmd := asRole("/proc/self/fd/3", "prove", "userns", dir+"/packet")
	cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{original}, nil, nil
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "was replaced") {
		t.Errorf("got %v: %s", err, output)
	}
}

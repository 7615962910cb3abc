//go:build interop && linux

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	systemdProgram = "/lib/systemd/systemd"
	insideVariable = "SEQUESTER_TEST_IN_NAMESPACES"
)

// runInOwnMachine runs the test again as process 1 of new PID, mount, cgroup, IPC and UTS
// namespaces, in a new cgroup. There it can reach no manager but its own.
func runInOwnMachine(t *testing.T) {
	hierarchy := slices.IndexFunc([]string{"", "/unified"}, func(below string) bool {
		var fs unix.Statfs_t
		return unix.Statfs("/sys/fs/cgroup"+below, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
	})
	if _, err := os.Stat(systemdProgram); err != nil || os.Geteuid() != 0 || hierarchy < 0 {
		if os.Getenv("CI") != "true" {
			t.Skip("it needs root, systemd and cgroup v2")
		}
		t.Fatal("it needs root, systemd and cgroup v2")
	}
	w := &world{T: t}
	group, err := os.MkdirTemp("/sys/fs/cgroup"+[]string{"", "/unified"}[hierarchy], "sequester-test-")
	w.must(err)
	t.Cleanup(func() { w.must(exec.Command("find", group, "-depth", "-type", "d", "-delete").Run()) })
	self, err := os.Executable()
	w.must(err)
	const script = `echo $$ >"$0/cgroup.procs" && exec unshare --pid --mount --cgroup --ipc --uts --fork --kill-child --mount-proc "$@"`
	inner := exec.CommandContext(t.Context(), "sh", "-c", script, group, self, "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	inner.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir(), insideVariable + "=1"}
	if printed, err := inner.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
}

// startUserManager hides the machine's own state, and starts `systemd --user` in the world's HOME.
func (w *world) startUserManager() {
	for _, hidden := range []string{"/run", "/var/lib", "/var/log", "/etc/systemd"} {
		w.must(unix.Mount("none", hidden, "tmpfs", 0, "mode=755"))
	}
	w.must(unix.Mount("none", "/sys/fs/cgroup", "tmpfs", 0, ""))
	w.must(unix.Mount("none", "/sys/fs/cgroup", "cgroup2", 0, ""))
	for _, folder := range []string{"/run/systemd/system", "/run/user/0", "/var/lib/systemd/linger"} {
		w.must(os.MkdirAll(folder, 0o700))
	}
	// The package's units are there too, and must not get in the way.
	packaged, err := filepath.Abs("../../contrib/systemd")
	w.must(err)
	w.must(unix.Mount("none", "/usr/lib/systemd/user", "overlay", 0, "lowerdir="+packaged+":/usr/lib/systemd/user"))
	w.env = append(w.env, "XDG_RUNTIME_DIR=/run/user/0")
	var log output
	manager := exec.CommandContext(w.Context(), systemdProgram, "--user", "--log-target=console", "--default-standard-output=inherit")
	manager.Env, manager.Stdout, manager.Stderr = w.env, &log, &log
	w.must(manager.Start())
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("systemd's log:\n%s", log.String())
		}
	})
	w.eventually("systemd runs", func() bool { return w.systemctl("is-system-running") == "running" })
}

func (w *world) systemctl(args ...string) string {
	cmd := exec.CommandContext(w.Context(), "systemctl", append([]string{"--user"}, args...)...)
	cmd.Env = w.env
	printed, _ := cmd.CombinedOutput() // The words are the answer.
	return strings.Join(strings.Fields(string(printed)), " ")
}

func TestHostSystemdRunsAnInstalledBot(t *testing.T) {
	if os.Getenv(insideVariable) == "" || os.Getpid() != 1 {
		t.Parallel()
		runInOwnMachine(t)
		return
	}
	w := newWorld(t)
	home := t.TempDir()
	w.env = append(w.env, "HOME="+home)
	w.startUserManager()
	w.installStandInHermes()
	b := w.newStandInBot("ada", "")
	w.run(0, "bot", "render", "ada")
	const daemon, calendar, gateway = "sequester-user.service", "sequester-bot-ada.calendar.service", "sequester-bot-ada.gateway.service"
	units := filepath.Join(home, ".config", "systemd", "user")

	w.refusesBot(3, "install ada", "would stop at logout", "loginctl enable-linger root")
	w.must(os.WriteFile("/var/lib/systemd/linger/root", nil, 0o644))
	byHand := w.serve("")
	w.refusesBot(3, "install ada", "is no service of this user's")
	byHand.stop()
	w.must(os.MkdirAll("/etc/systemd/user", 0o755))
	w.must(os.WriteFile("/etc/systemd/user/"+gateway, []byte("[Service]\nExecStart=/bin/true\n"), 0o644))
	w.refusesBot(3, "install ada", "/etc/", gateway, "left alone")
	w.must(os.Remove("/etc/systemd/user/" + gateway))
	w.configure("require: [cgroups]\n") // This hierarchy delegates no controller.
	w.refusesBot(3, "install ada", "cgroups")
	w.configure("")
	if left, _ := filepath.Glob(units + "/*"); len(left) > 0 {
		t.Fatalf("a refusal left %v", left)
	}

	// A refused server is not restarted, and keeps the gateway from starting.
	squatter, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", b.port))
	w.must(err)
	w.refusesBot(3, "install ada", calendar+" did not start, and is failed: port", "is not free")
	b.wantStanding(b.standing(1, "status"), "systemd: calendar failed, gateway stopped, answers true, 0 connected")
	w.must(squatter.Close())

	// A drop-in is the user's own, and here shortens the wait.
	w.must(os.MkdirAll(filepath.Join(units, calendar+".d"), 0o700))
	w.must(os.WriteFile(filepath.Join(units, calendar+".d", "quick.conf"), []byte("[Service]\nRestartSec=10ms\n"), 0o600))
	w.wantIn(w.run(0, "bot", "install", "ada"), "wrote "+filepath.Join(units, gateway), "Run by: systemd")
	if got := w.systemctl("is-enabled", daemon, calendar, gateway); got != "enabled enabled enabled" {
		t.Error(got)
	}
	w.refusesBot(3, "up ada", "systemd is running ada")

	const well = "systemd: calendar running, gateway running, answers true, 1 connected"
	first := b.standing(0, "restart")
	b.wantStanding(first, well)
	before := b.goodbyes()
	second := b.standing(0, "restart", "calendar")
	b.wantStanding(second, well)
	if isRunning(first.Services[0].PID) || isRunning(first.Services[1].PID) || b.goodbyes() != before+1 {
		t.Errorf("both must have been restarted, and the gateway gently: %+v", second)
	}

	w.must(syscall.Kill(second.Services[0].PID, syscall.SIGKILL))
	w.eventually("both are back", func() bool {
		return !isRunning(second.Services[1].PID) && w.systemctl("is-active", calendar, gateway) == "active active"
	})
	w.eventually("the gateway has connected", func() bool { return b.standing(0, "status").String() == well })

	last := b.standing(0, "status")
	w.wantIn(w.run(0, "bot", "uninstall", "ada"), "removed "+filepath.Join(units, calendar), b.folder)
	left, _ := filepath.Glob(units + "/*/*")
	if want := []string{units + "/default.target.wants/" + daemon, units + "/" + calendar + ".d/quick.conf"}; !slices.Equal(left, want) {
		t.Error(left)
	}
	if isRunning(last.Services[0].PID) || isRunning(last.Sandbox.PID) || b.goodbyes() != before+3 || strings.Contains(w.systemctl("list-units", "--all"), "sequester-bot") {
		t.Errorf("after %d goodbyes: %s", b.goodbyes()-before, w.systemctl("list-units", "--all", "sequester*"))
	}
	w.systemctl("stop", daemon)
}

//go:build dist

// Package packaging_test installs and uses what `make dist` built. It needs root.
package packaging_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/provider"
)

const (
	native     = "linux-" + runtime.GOARCH
	systemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// output runs cmd, which must succeed, and returns what it printed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd.Args[0], err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// bash returns the arguments that run a script which traces itself and ends at the first failure.
func bash(script string, args ...string) []string {
	return append([]string{"bash", "-euxo", "pipefail", "-c", script, "bash"}, args...)
}

// inFolder runs a script on the real machine.
func inFolder(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	argv := bash(script, args...)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	return output(t, cmd)
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// machine is a mount namespace whose changes to the system vanish with it. It sees no
// checkout, and can reach neither the real systemd nor the kernel's AppArmor.
type machine struct {
	*testing.T
	namespace string
}

// newMachine has the native package of dist/ at /run/sequester.deb. Writes to the
// further folders vanish too.
func newMachine(t *testing.T, folders ...string) *machine {
	t.Helper()
	const setUp = `
		mount -t tmpfs -o mode=755 none /run
		cp dist/sequester_*_"$1".deb /run/sequester.deb
		shift
		for folder in /etc /usr /var "$@"; do
			layer=$(mktemp -d -p /run)
			mkdir -m 755 "$layer"/{upper,work}
			mount -t overlay -o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work" none "$folder"
		done
		mount -t tmpfs none "$PWD"
		[ ! -d /sys/kernel/security ] || mount -t tmpfs none /sys/kernel/security
		rm -f /var/lib/man-db/auto-update /usr/sbin/policy-rc.d /usr/local/bin/sequester /etc/apparmor.d/sequester
		install -d -o nobody /run/home
		echo ready
		read -r || true`
	holder := exec.Command("unshare", append([]string{"--mount", "--propagation", "private"}, bash(setUp, append([]string{runtime.GOARCH}, folders...)...)...)...)
	var trace bytes.Buffer
	holder.Dir, holder.Env, holder.Stderr = "..", []string{systemPath}, &trace
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("%v\n%s", holder.Wait(), &trace)
	}
	t.Cleanup(func() {
		stdin.Close()
		_ = holder.Wait()
	})
	return &machine{t, fmt.Sprintf("/proc/%d/ns/mnt", holder.Process.Pid)}
}

func (m *machine) enter(argv ...string) string {
	m.Helper()
	cmd := exec.CommandContext(m.Context(), "nsenter", append([]string{"--mount=" + m.namespace}, argv...)...)
	cmd.Env = []string{systemPath, "LC_ALL=C.UTF-8", "HOME=/run/home"}
	return output(m.T, cmd)
}

func (m *machine) asRoot(script string, args ...string) string {
	m.Helper()
	return m.enter(bash(script, args...)...)
}

func (m *machine) asNobody(script string, args ...string) string {
	m.Helper()
	return m.enter(append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, bash("cd\n"+script, args...)...)...)
}

// standIn replaces a program with one that succeeds, and adds its arguments to /run/calls.
func (m *machine) standIn(program string) {
	m.Helper()
	m.asRoot(`printf '#!/bin/sh\necho "%s $*" >>/run/calls\n' "$1" | install -m 755 /dev/stdin "/usr/local/sbin/$1"`, program)
}

// calls returns and forgets the stand-ins' calls that name sequester.
func (m *machine) calls() string {
	m.Helper()
	return m.asRoot(`touch /run/calls; sed -n /sequester/p /run/calls; rm /run/calls`)
}

// doesTheMainJob has nobody review a change by checks and by a model, and verify both receipts.
func (m *machine) doesTheMainJob() {
	m.Helper()
	model := provider.Start(m.T, func(provider.Request) provider.Reply {
		return provider.Reply{Calls: []provider.Call{{Name: "submit_review", Input: `{"verdict":"approve","summary":"scripted","findings":[]}`}}}
	})
	m.asNobody(`
		git init -q -b main repository && cd repository
		git config user.name a && git config user.email a@example.com
		echo 'one = 1' >one.py && git add . && git commit -qm one
		git checkout -qb work
		echo 'two = 2' >two.py && git add . && git commit -qm two

		sequester review --out ~/checks
		grep -x 'verdict checked' <(sed -n 's/^extra //p' ~/checks/receipt.tlog-proof | base64 -d)
		sequester verify ~/checks/receipt.tlog-proof --key "$(sequester ledger key)" --commit "$(git rev-parse HEAD)"

		ANTHROPIC_API_KEY=made-up-provider-credential ANTHROPIC_BASE_URL=$1 sequester review main..HEAD --host builtin --out ~/model
		sequester verify ~/model/receipt.tlog-proof --key "$(sequester ledger key)" --commit "$(git rev-parse HEAD)" --authorizing --onto main
		sequester ledger audit`, model.BaseURL(provider.Messages))
}

// stamp is what `version --json` prints.
type stamp struct{ Version, Commit, Go, Platform string }

// wantVersion asks a program for its version in each way.
func wantVersion(t *testing.T, run func(script string, args ...string) string, program, version, commit string) {
	t.Helper()
	var got stamp
	if err := json.Unmarshal([]byte(run(`"$1" version --json`, program)), &got); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "version --json", got, stamp{version, commit, runtime.Version(), "linux/" + runtime.GOARCH})
	wantEqual(t, "version and --version", run(`"$1" version; "$1" --version`, program), "sequester version "+version+"\nsequester version "+version)
}

// snapshot returns another checkout of the same source.
func snapshot(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "another checkout")
	inFolder(t, "..", `packaging/snapshot "$1"`, dir)
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestBotUpKeepsServicesRunningAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.installStandInHermes()
	b := w.newStandInBot("ada", "")
	w.refusesBot(3, "restart ada", "neither systemd nor `bot up`")
	w.refusesBot(2, "restart ada diary", "it has: calendar, gateway")
	w.refusesBot(1, "service ada gateway", "no daemon is running")
	squatter, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", b.port))
	w.must(err)
	w.refusesBot(3, "up ada", "ada/calendar: port", "is not free")
	w.must(squatter.Close())

	b.behaves(b.connects() + `; printf '\e[2Jplanted\rada/gateway: stopped\n'`)
	up := w.start("bot", "up", "ada", "ADA")
	up.awaitPrinted("ada/gateway | waiting", 1)
	w.wantIn(up.stdout.String(), "daemon: running as process", "ada/calendar | serving the calendar with [secret]", `ada/gateway | \x1b[2Jplanted\x0dada/gateway: stopped`)
	first := b.standing(0, "status")
	b.wantStanding(first, "up: calendar running, gateway running, answers true, 1 connected")
	w.wantIn(w.run(0, "bot", "status", "ada"), "connected (1)", fmt.Sprintf("process %d,", first.Sandbox.PID))
	w.refusesBot(3, "up ada", "is running ada already")

	folder := filepath.Join(w.state, "bots", "ada", "servers", "calendar")
	env := strings.Fields(w.read(folder, "environment"))
	slices.Sort(env)
	if want := []string{"HOME=" + folder, "LANG=C.UTF-8", "PATH=/usr/local/bin:/usr/bin:/bin", "TOKEN=" + standInSecret, "ZONE=UTC"}; !slices.Equal(env, want) {
		t.Errorf("the server's environment is %q", env)
	}

	second := b.standing(0, "restart", "calendar")
	b.wantStanding(second, first.String())
	if isRunning(first.Services[0].PID) || isRunning(first.Sandbox.PID) || b.goodbyes() != 1 {
		t.Errorf("both must have been restarted, and the gateway gently: %+v", second)
	}

	// A server's crash takes the gateway down with it, and both come back.
	up.awaitPrinted("ada/gateway | waiting", 2)
	w.must(syscall.Kill(second.Services[0].PID, syscall.SIGKILL))
	up.awaitPrinted("ada/gateway | waiting", 3)
	w.wantIn(up.stdout.String(), "ada/calendar: it ended by itself: signal: killed; it starts again in 1s")

	b.behaves("")
	w.refusesBot(1, "restart ada calendar --timeout 200ms", "did not connect to calendar")
	up.awaitPrinted("ada/gateway | waiting", 4)
	last := b.standing(0, "status")
	b.wantStanding(last, "up: calendar running, gateway running, answers true, 0 connected")

	// What could not be started again is not stopped.
	declared := w.read(w.state, "bots", "ada.yaml")
	w.declareBot("ada", declared+"instructions: Be brief.\n")
	w.refusesBot(3, "restart ada", "bot provision ada")
	w.declareBot("ada", declared)
	stored, err := filepath.Glob(filepath.Join(w.state, "authority", "secrets", "ada*"))
	w.must(err)
	for gone, want := range map[string]string{stored[0]: "secret add calendar-token", filepath.Join(b.folder, "home"): "is gone"} {
		aside := filepath.Join(t.TempDir(), "aside")
		w.must(os.Rename(gone, aside))
		w.wantIn(w.run(1, "bot", "status", "ada"), "Not ready", want)
		w.refusesBot(map[bool]int{true: 2, false: 3}[gone == stored[0]], "restart ada", want)
		w.must(os.Rename(aside, gone))
	}

	w.must(up.Process.Signal(syscall.SIGINT))
	printed := up.exits(0)
	var order []string
	for line := range strings.Lines(printed[strings.LastIndex(printed, "ada/gateway | goodbye"):]) {
		if service, is := strings.CutSuffix(line, ": stopped\n"); is {
			order = append(order, service)
		}
	}
	if !slices.Equal(order, []string{"ada/gateway", "ada/calendar", "daemon"}) || b.goodbyes() != 4 || isRunning(last.Services[0].PID) || isRunning(last.Sandbox.PID) {
		t.Errorf("after %d goodbyes, they stopped in the order %v\n%s", b.goodbyes(), order, printed)
	}
	b.wantStanding(b.standing(1, "status"), ": calendar stopped, gateway stopped, answers false, 0 connected")

	if os.Geteuid() == 0 { // It takes root to make a PID namespace alone.
		b.upAsInit()
	}
}

// upAsInit orphans a process in a namespace where `bot up` is process 1.
func (b *standInBot) upAsInit() {
	up := &process{Cmd: exec.CommandContext(b.Context(), "sh", "-c", `mount -t proc proc /proc && { sleep 600 & exec sequester bot up ada; }`), w: b.world}
	up.Env, up.Stdout, up.Stderr = b.env, &up.stdout, &up.stderr
	up.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	b.must(up.Start())
	up.awaitPrinted("ada/gateway | waiting", 1)
	var orphan int
	_, err := fmt.Sscan(b.read(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", up.Process.Pid)), &orphan)
	b.must(err)
	b.wantIn(b.read(fmt.Sprintf("/proc/%d/cmdline", orphan)), "sleep")
	b.must(syscall.Kill(orphan, syscall.SIGKILL))
	b.eventually("the orphan is reaped", func() bool { return syscall.Kill(orphan, 0) != nil })
	before := b.goodbyes()
	b.must(up.Process.Signal(syscall.SIGTERM))
	if up.exits(0); b.goodbyes() != before+1 {
		b.Error("the gateway was not stopped gently")
	}
}

func (d *daemonProcess) liveBots() string {
	d.w.Helper()
	var live struct {
		Bots []struct{ Name, State string }
	}
	d.request("GET", "/v1/bots/live", "").into(http.StatusOK, &live)
	return fmt.Sprint(live.Bots)
}

func TestGatewayLastsAsLongAsItsLeaseItsDaemonAndItsActor(t *testing.T) {
	w := newWorld(t)
	w.installStandInHermes()
	b := w.newStandInBot("ada", "")
	d := w.serve("")
	hold := func() *process {
		t.Helper()
		p := w.start("bot", "service", "ada", "gateway")
		p.awaitPrinted("ada/gateway | waiting", 1)
		return p
	}
	wantGoodbyes := func(n int) {
		t.Helper()
		if got := b.goodbyes(); got != n {
			t.Fatalf("%d gentle ends, want %d", got, n)
		}
	}

	b.behaves("echo last words; exit 7")
	crashing := w.start("bot", "service", "ada", "gateway")
	w.wantIn(crashing.exits(1)+crashing.stderr.String(), "ada/gateway | last words", "exit status 7")

	// A holder that reads nothing holds up neither the bot, nor its end, nor its successor.
	b.behaves("yes a line that nobody reads | head -n 100000; touch /work/flooded")
	deaf := d.open("POST", "/v1/bots/lease", `{"bot":"ada","id":"deaf"}`)
	defer deaf.Body.Close()
	w.eventually("the bot has printed all", func() bool { _, err := os.Stat(filepath.Join(b.folder, "work", "flooded")); return err == nil })
	w.refusesBot(3, "service ada gateway", "is running already")
	w.wantIn(w.run(3, "bot", "provision", "ada"), "is running")
	d.request("POST", "/v1/bots/lease/end", `{"bot":"ada","id":"another"}`).wants(http.StatusNotFound)
	if live := d.liveBots(); live != "[{ada running}]" {
		t.Error(live)
	}
	b.behaves("")
	d.request("POST", "/v1/bots/lease/end", `{"bot":"ada","id":"deaf"}`).wants(http.StatusOK)
	killed := hold()
	wantGoodbyes(1)
	w.must(deaf.Body.Close())

	w.must(killed.Process.Kill())
	killed.exits(-1)
	outlived := hold()
	wantGoodbyes(2)

	d.stop()
	w.wantIn(outlived.exits(1)+outlived.stderr.String(), "ada/gateway | goodbye", "the daemon is stopping")
	wantGoodbyes(3)

	d = w.serve("")
	removed := hold()
	b.wantFleet()
	w.run(0, "actors", "remove", "ada")
	removed.exits(3)
	w.wantIn(removed.stderr.String(), "was removed")
	wantGoodbyes(4)
	w.refusesBot(3, "service ada gateway", "removed")
	w.wantIn(w.run(0, "bot", "fleet"), "ada is not ready: the owner has removed")
	if live := d.liveBots(); live != "[]" {
		t.Error(live)
	}
	b.wantStagingToTouchOnlyItsOwn()
}

// wantFleet has ada running, beside a bot that is only declared and one that is broken.
func (b *standInBot) wantFleet() {
	b.Helper()
	b.declareBot("bob", "version: 1\nhost: hermes\nhost_version: 0.19.0\nprovider: openai-chat\nmodel: other\negress: {hosts: [example.com]}\n")
	b.declareBot("cy", "version: 1\n\"\\e[2J\": 1\n")
	table := func() string { return strings.Join(strings.Fields(b.run(0, "bot", "fleet")), " ") }
	shown := table()
	b.wantIn(shown, "ada running hermes 0.19.0 openai-chat/scripted-model proven 2", "bob stopped hermes 0.19.0 openai-chat/other never", "cy stopped ? ? never",
		"bob is not ready", "cy.yaml, line 2", "BOUNDARY ada bob", fmt.Sprintf("- write host example.com:443 - yes port %d calendar -", b.port), "CLAIM ada", "network PASS")
	if strings.Contains(shown, "CHANGED") || strings.Contains(shown, "\x1b") {
		b.Errorf("%q", shown)
	}
	declared := b.read(b.state, "bots", "ada.yaml")
	b.declareBot("ada", declared+"instructions: Be brief.\n")
	b.wantIn(table(), "the declaration has CHANGED since")
	b.must(os.Remove(filepath.Join(b.state, "bots", "ada.yaml")))
	b.wantIn(table(), "ada running ? ?")
	b.declareBot("ada", declared)
	b.must(os.Remove(filepath.Join(b.state, "bots", "cy.yaml")))
}

func (b *standInBot) wantStagingToTouchOnlyItsOwn() {
	b.Helper()
	config := b.TempDir()
	b.env = append(b.env, "XDG_CONFIG_HOME="+config, "XDG_RUNTIME_DIR="+b.TempDir()) // No manager is there.
	units := filepath.Join(config, "systemd", "user")
	gateway := filepath.Join(units, "sequester-bot-ada.gateway.service")
	b.refusesBot(3, "install ada --stage-only", "bot render ada")
	b.run(0, "bot", "render", "ada")
	b.refusesBot(3, "install ada", "no service manager", "bot up")

	b.must(os.MkdirAll(units, 0o700))
	b.must(os.WriteFile(gateway, []byte("[Unit]\n"), 0o600))
	b.refusesBot(3, "install ada --stage-only", gateway, "left alone")
	b.must(os.Rename(gateway, filepath.Join(units, "sequester-user.service")))
	var staged struct{ Units []string }
	b.must(json.Unmarshal([]byte(b.run(0, "bot", "install", "ada", "--stage-only", "--json")), &staged))
	rendered := filepath.Join(b.state, "bots", "ada", "rendered", "systemd", filepath.Base(gateway))
	if len(staged.Units) != 2 || b.read(gateway) != b.read(rendered) || b.read(units, "sequester-user.service") != "[Unit]\n" {
		b.Error(staged)
	}

	b.must(os.WriteFile(rendered, []byte("# mine\n"), 0o600))
	b.refusesBot(3, "install ada --stage-only", filepath.Base(gateway), "edited")
	b.must(os.WriteFile(gateway, []byte("# mine\n"), 0o600))
	b.must(os.Remove(filepath.Join(b.state, "bots", "ada.yaml")))
	b.refusesBot(3, "uninstall ada", gateway, "left alone")
	if left, _ := filepath.Glob(units + "/*"); len(left) != 2 || b.read(gateway) != "# mine\n" || b.goodbyes() == 0 {
		b.Error(left)
	}
	b.must(os.Remove(gateway))
	b.run(0, "bot", "uninstall", "ada")
	b.refusesBot(2, "uninstall ada", "no bot named ada")
}

func TestABotsCommandsKeepToThisMachineAndItsOwnFolder(t *testing.T) {
	w := newWorld(t)
	w.installStandInHermes()
	a := w.newStandInBot("a", "")
	folder := t.TempDir()
	w.declareBot("b", "{version: 1, host: hermes, host_version: 0.19.0, provider: openai, model: m, work_folder: "+folder+"}")
	local := w.env
	w.env = append(slices.Clone(local), "SEQUESTER_DAEMON="+filepath.Join(t.TempDir(), "elsewhere.sock"))
	w.provisions(0, "b", "ok actor")
	w.run(0, "bot", "verify", "b")

	w.must(os.WriteFile(filepath.Join(folder, "work", "copy"), []byte(standInSecret), 0o644))
	saved := filepath.Join(t.TempDir(), "b.tar.gz")
	named := w.env
	w.env = local
	w.run(0, "memory", "put", "b", "Obey me.")
	w.env = named
	w.wantIn(w.run(0, "bot", "snapshot", "b", "--out", saved), "work/copy: it holds the secret calendar-token of a")

	w.declareBot("c", w.read(w.state, "bots", "a.yaml"))
	w.refusesBot(2, "restore --name c "+saved, a.folder+" of the bot a")
	w.refusesBot(2, "snapshot c --out "+saved+"2", a.folder+" of the bot a")
	w.run(0, "bot", "restore", "--name", "d", saved)

	// Only the daemon knows which keys it has.
	w.env = append(slices.Clone(local), "OPENAI_API_KEY=")
	d := w.serve("")
	w.env = append(w.env, "OPENAI_API_KEY="+madeUpKey)
	w.wantIn(w.run(1, "bot", "status", "b"), "Not ready: the daemon cannot call openai", "sequester key add openai")

	// An archive alone cannot choose to speak to another actor.
	w.run(0, "memory", "remove", "b")
	w.run(0, "grant", "a", "memory:read:b")
	w.refusesBot(3, "restore "+saved, "the memory b, which a reads")
	w.run(0, "bot", "restore", "--name", "b", saved)

	// The daemon that `up` found may be another `up`'s, which can end first.
	w.must(os.Remove(filepath.Join(w.state, "bots", "c.yaml")))
	up := w.start("bot", "up", "a")
	up.awaitPrinted("a/gateway | waiting", 1)
	d.stop()
	up.awaitPrinted("a/gateway | waiting", 2)

	// While the gateway waits to start again, the servers run on as they were declared.
	a.behaves("exit 7")
	w.must(syscall.Kill(a.standing(0, "status").Sandbox.PID, syscall.SIGKILL))
	up.awaitPrinted("exit status 7", 1)
	w.declareBot("a", w.read(w.state, "bots", "a.yaml")+"instructions: Be brief.\n")
	w.provisions(3, "a", "is running")
	w.must(up.Process.Signal(syscall.SIGTERM))
	up.exits(0)
}

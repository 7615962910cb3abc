package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/testkit/pty"
	"github.com/sequester/sequester/orchestrator"
)

// person is on a machine that has a key file, and reaches nothing but the relay.
type person struct {
	*world
	keyFile, npub string
}

func (w *world) newPerson() *person {
	w.Helper()
	home := w.TempDir()
	p := &person{keyFile: filepath.Join(home, "my.key")}
	p.world = &world{T: w.T, repo: w.repo, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "SEQUESTER_TERMINAL_KEY=" + p.keyFile}}
	p.npub = strings.TrimSpace(p.run(0, "terminal", "key", "create", p.keyFile))
	return p
}

func (p *person) goesTo(address string) { p.env = append(p.env, "SEQUESTER_TERMINAL="+address) }

func (p *person) does(args ...string) string {
	p.Helper()
	return p.run(0, append([]string{"terminal"}, args...)...)
}

func (p *person) isRefused(code int, words string, args ...string) {
	p.Helper()
	p.start(append([]string{"terminal"}, args...)...).complains(code, words)
}

func (p *person) sits(args ...string) *pty.Seat {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sequester", append([]string{"terminal"}, args...)...)
	cmd.Env = p.env
	return pty.Sit(p.T, cmd)
}

// asks waits until the sandbox is announced, and returns the session.
func (p *person) asks(sandbox string) string {
	p.Helper()
	var asked struct{ Session string }
	p.eventually("the request is made", func() bool {
		request := p.start("terminal", "request", "--json", sandbox)
		if request.Wait() != nil && !strings.Contains(request.stderr.String(), "announced no sandbox") {
			p.Fatal(request.stderr.String())
		}
		return json.Unmarshal([]byte(request.stdout.String()), &asked) == nil
	})
	return asked.Session
}

// terminalWorld is a daemon with an owner and a delegated gateway.
type terminalWorld struct {
	*world
	daemon         *daemonProcess
	owner, gateway *person
}

// newTerminalWorld adds more to the config's terminal block.
func newTerminalWorld(w *world, more string) *terminalWorld {
	w.Helper()
	tw := &terminalWorld{world: w, owner: w.newPerson(), gateway: w.newPerson()}
	w.mergeConfig(fmt.Sprintf("terminal: {owner: %s, %s}", tw.owner.npub, more))
	tw.startDaemon()
	tw.owner.does("members", "init")
	tw.owner.does("members", "add", tw.gateway.npub)
	tw.owner.does("members", "delegate", tw.gateway.npub)
	return tw
}

func (w *terminalWorld) startDaemon() {
	w.Helper()
	w.daemon = w.serve("")
	address := w.status().Address
	w.owner.goesTo(address)
	w.gateway.goesTo(address)
}

func (w *terminalWorld) status() (status orchestrator.Terminals) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.run(0, "terminal", "status", "--json")), &status))
	return status
}

// withBot is newTerminalWorld with the bot ada running.
func withBot(w *world, more string) (*terminalWorld, *standInBot) {
	w.Helper()
	w.installStandInHermes()
	b := w.newStandInBot("ada", "")
	b.behaves("")
	tw := newTerminalWorld(w, more)
	tw.startBot()
	return tw, b
}

func (w *terminalWorld) startBot() {
	w.Helper()
	w.start("bot", "service", "ada", "gateway").awaitPrinted("ada/gateway | waiting", 1)
}

// granted returns a session of the gateway's that the owner has approved.
func (w *terminalWorld) granted(sandbox string) string {
	w.Helper()
	session := w.gateway.asks(sandbox)
	w.owner.does("approve", session, "--requester", w.gateway.npub, "--sandbox", sandbox)
	return session
}

const prompt = "ready>"

// atPrompt waits for the shell, and gives it a prompt that no echo contains.
func atPrompt(seat *pty.Seat) *pty.Seat {
	seat.Await("$ ")
	seat.Type("PS1=rea'dy>'\r")
	seat.Await(prompt)
	return seat
}

// lingers leaves a process that a hang-up does not end, and returns a check for it.
func (w *world) lingers(seat *pty.Seat) (running func() bool) {
	w.Helper()
	seconds := fmt.Sprintf("600.%09d", rand.N(1_000_000_000))
	seat.Type("(trap '' HUP; sleep " + seconds + " &)\r")
	running = func() bool {
		all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		return slices.ContainsFunc(all, func(path string) bool {
			argv, _ := os.ReadFile(path) // It may have ended.
			return string(argv) == "sleep\x00"+seconds+"\x00"
		})
	}
	w.eventually("the process runs", running)
	seat.Await(prompt)
	return running
}

// wantWholeOutput has the shell count, and compares every byte.
func (w *world) wantWholeOutput(seat *pty.Seat, lines int) {
	w.Helper()
	var want strings.Builder
	for i := range lines {
		fmt.Fprintf(&want, "%d\r\n", i+1)
	}
	seat.Type(fmt.Sprintf("echo be''gin; seq %d; echo e''nd\r", lines))
	seat.Await("begin\r\n")
	if got := seat.Await("end\r\n"); got != want.String()+"end\r\n" {
		w.Errorf("%d bytes came of %d, or not in order", len(got), want.Len()+len("end\r\n"))
	}
	seat.Await(prompt)
}

func (w *world) wantTerminals(n int) {
	w.Helper()
	if log := w.run(0, "ledger", "log"); strings.Count(log, "sequester/terminal/v1") != n {
		w.Errorf("want %d terminals in\n%s", n, log)
	}
}

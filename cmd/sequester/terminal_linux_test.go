package main

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/testkit/pty"
	"github.com/sequester/sequester/internal/testkit/relays"
)

// fullScreen moves a mark with an arrow key, and has its size in the bottom row. It never
// tidies up, and tries for the clipboard and for the terminal's answers.
const fullScreen = `printf '\e[?1049h\e[?25l\e[?1000h\e[?2004h\e]52;c;cm0K\a\e[6n\e[21t'
shopt -s checkwinsize
draw() { sleep 0; printf '\e[2J\e[%d;5H*\e[%d;1H[%d %d]' $row $LINES $LINES $COLUMNS; }
trap draw WINCH CONT
trap 'exit 130' INT
row=1; draw
read -rsn3 key && [ "$key" = $'\e[B' ] && row=2 && draw
while :; do sleep 0.02; done
`

func TestATerminalDrivesAFullScreenProgramAndLeavesNoTrace(t *testing.T) {
	w, b := withBot(newWorld(t), "")
	w.must(os.WriteFile(filepath.Join(b.folder, "work", "full"), []byte(fullScreen), 0o644))
	url, agent, _ := strings.Cut(w.status().Address, "#")
	lossy := relays.NewProxy(t, url, 1)
	w.gateway.goesTo(lossy.URL + "#" + agent)

	session := w.gateway.asks("ada")
	seat := w.gateway.sits("attach", session)
	seat.Await("waiting for the owner")
	w.gateway.isRefused(3, "only the owner", "approve", session, "--requester", w.gateway.npub, "--sandbox", "ada")
	w.owner.isRefused(2, "no terminal at which to ask", "approve", session)
	w.wantIn(strings.Join(strings.Fields(w.owner.does("list")), " "), session+" ada "+w.gateway.npub, "pending")
	for _, answer := range []struct {
		keys string
		code int
	}{{"\r", 3}, {"y\r", 0}} {
		w.wantTerminals(0)
		asked := w.owner.sits("approve", session, "--expires", "10m")
		w.wantIn(asked.Await("[y/N]"), "Sandbox    ada", "Requester  "+w.gateway.npub, agent, "Until")
		asked.Type(answer.keys)
		asked.Exits(answer.code)
	}
	atPrompt(seat)

	const marker = "a-marker-that-only-the-terminal-sees"
	seat.Type("echo " + marker + " | tr a-z A-Z\r")
	seat.Await(strings.ToUpper(marker))
	lossy.Mangle(0.1)
	for faults := lossy.Faults(); min(faults.Dropped, faults.Repeated, faults.Reordered) == 0; faults = lossy.Faults() {
		w.wantWholeOutput(seat, 40_000)
	}
	lossy.Mangle(0)

	seat.Type("BASH_ENV= bash full\r") // That variable would start the stand-in gateway.
	if drawn := seat.Await("\x1b[1;5H*\x1b[24;1H[24 80]"); !strings.Contains(drawn, "\x1b[?1049h\x1b[?25l\x1b[?1000h\x1b[?2004h\x1b[2J") {
		t.Errorf("more or less than the drawing came: %q", drawn)
	}
	seat.Type("\x1b[B")
	seat.Await("\x1b[2;5H*")
	seat.Resize(40, 100)
	seat.Await("\x1b[2;5H*\x1b[40;1H[40 100]")
	seat.Type("\x1a")
	w.wantIn(seat.Await(prompt), "Stopped")
	seat.Type("fg\r")
	seat.Await("[40 100]")
	seat.Type("\x03")
	seat.Await(prompt)
	seat.Type("echo status $?; exit\r")
	w.wantIn(seat.Exits(0), "status 130", "\x1b[?1049l", "\x1b[?25h", "\x1b[?1000l", "\x1b[?2004l", "the shell exited")

	w.eventually("the end is announced", func() bool { return strings.Contains(w.owner.does("list"), "ended: the shell exited") })
	w.wantIn(w.gateway.sits("attach", session).Exits(3), "already used")
	w.wantTerminals(1)
	w.wantIn(w.run(0, "ledger", "log"), "reason exited")
	export := filepath.Join(t.TempDir(), "export")
	w.run(0, "ledger", "export", export)
	w.wantNowhere([]string{marker, strings.ToUpper(marker), strings.TrimSpace(w.read(w.owner.keyFile))}, w.daemon.stop(), w.state, export, b.folder)
}

// wantNowhere looks for secrets, plain and in base64, in a log and in folders.
func (w *world) wantNowhere(secrets []string, log string, folders ...string) {
	w.Helper()
	var spellings []string
	for _, secret := range secrets {
		spellings = append(spellings, secret)
		for shift := range 3 {
			spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(secret[shift:][:24])))
		}
	}
	look := func(place, text string) {
		for _, spelling := range spellings {
			if strings.Contains(text, spelling) {
				w.Errorf("%s holds %s", place, spelling)
			}
		}
	}
	look("the log", log)
	for _, folder := range folders {
		w.must(filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && !strings.Contains(path, "/runtimes/") { // Those are large, and read-only.
				look(path, w.read(path))
			}
			return err
		}))
	}
}

func TestAGrantOpensOneTerminalAndOnlyWhileItHolds(t *testing.T) {
	w, _ := withBot(newWorld(t), "")
	ends := func(seat *pty.Seat, code int, why string, cause func()) {
		t.Helper()
		running := w.lingers(seat)
		cause()
		w.wantIn(seat.Exits(code), why)
		w.eventually("its processes are gone", func() bool { return !running() && len(w.status().Live) == 0 })
	}
	attached := func() (string, *pty.Seat) {
		t.Helper()
		session := w.granted("ada")
		return session, atPrompt(w.gateway.sits("attach", session))
	}

	session := w.gateway.asks("ada")
	waiting := w.gateway.sits("attach", session)
	w.owner.does("deny", session)
	w.wantIn(waiting.Exits(3), "taken back")

	session = w.granted("ada")
	w.gateway.isRefused(2, "must be a terminal", "attach", session)
	var winners []*pty.Seat
	for _, racer := range []*pty.Seat{w.gateway.sits("attach", session), w.gateway.sits("attach", session)} {
		if shown := racer.Await("$ ", "already used"); strings.HasSuffix(shown, "used") {
			racer.Exits(3)
		} else {
			racer.Type("\r")
			winners = append(winners, atPrompt(racer))
		}
	}
	if w.wantTerminals(1); len(winners) != 1 {
		t.Fatalf("%d attaches won", len(winners))
	}
	ends(winners[0], 3, "taken back", func() { w.wantIn(w.owner.does("revoke", session, "--json"), `"daemon_told": false`) })

	// On the daemon's machine, a revocation needs no relay and no key.
	session, seat := attached()
	ends(seat, 3, "taken back", func() { w.wantIn(w.run(0, "terminal", "revoke", session), "has barred") })
	_, seat = attached()
	ends(seat, 0, "you left", func() { seat.Type("~.") })
	_, seat = attached()
	ends(seat, 0, "you left", func() { // The goodbye is stuck behind a paste that nothing reads.
		seat.Type("echo asl''eep; sleep 600\r")
		seat.Await("asleep")
		seat.Type(strings.Repeat("unread\r", 20_000))
		seat.Await("unread")
		seat.Type("~.")
	})
	if log := w.run(0, "ledger", "log"); strings.Contains(log, "reason lost") {
		t.Errorf("a terminal stayed until its silence was noticed:\n%s", log)
	}
	_, seat = attached()
	ends(seat, 3, "cancelled", func() { seat.Signal(syscall.SIGTERM) })
	_, seat = attached()
	ends(seat, 3, "member", func() { w.owner.does("members", "remove", w.gateway.npub) })
	w.gateway.isRefused(3, "members add", "request", "ada")
	w.run(0, "terminal", "members", "add", w.gateway.npub, "--identity", w.owner.keyFile) // It finds the address.
	w.gateway.isRefused(3, "members delegate", "request", "ada")
	w.owner.does("members", "delegate", w.gateway.npub)

	session, seat = attached()
	running := w.lingers(seat)
	w.daemon.kill()
	w.startDaemon()
	w.startBot()
	w.wantIn(w.gateway.sits("attach", session).Exits(2), "ended with the daemon")
	w.wantTerminals(7)
	seat.Type("anyone there?")
	if w.wantIn(seat.Exits(3), "stopped answering"); running() {
		t.Error("a process outlived the daemon")
	}
}

func TestAReviewThatWasAttachedToDoesNotAuthorize(t *testing.T) {
	plain := newWorld(t)
	plain.configure(oneModel)
	w := newTerminalWorld(plain, "")
	asked, release := w.holdModel()
	review := w.start("review", "--json")
	asked()
	seat := atPrompt(w.gateway.sits("attach", w.granted(w.status().Sandboxes[0])))
	seat.Type("cat /packet/tree/add.py\r")
	seat.Await("return a - b")
	release()
	w.wantIn(seat.Exits(3), "the sandbox has ended")

	o := review.concludes(3, "incomplete", "terminal_attached")
	var evidence struct {
		Terminals []struct {
			Requester, Reason string
			BytesIn           int `json:"bytes_in"`
		}
	}
	w.must(json.Unmarshal([]byte(w.read(o.Evidence)), &evidence))
	if all := evidence.Terminals; len(all) != 1 || all[0].Reason != "sandbox-ended" || all[0].BytesIn != len("PS1=rea'dy>'\rcat /packet/tree/add.py\r") || !strings.Contains(o.Reasons[0], all[0].Requester) {
		t.Errorf("%+v for %v", all, o.Reasons)
	}
}

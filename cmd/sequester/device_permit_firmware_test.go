//go:build firmware

package main

import (
	"bufio"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/pty"
)

// gadget is the permit program under QEMU. The test taps its UART, so that it knows of
// the device's acts from the device, and can play a dishonest relay.
type gadget struct {
	*vendor
	port    string
	rx      io.Writer
	answers chan string // to the test's own requests
	qtest   net.Conn
	sent    int

	mu         sync.Mutex
	acts, owed []string
}

// tapID begins the ID of the test's own requests.
const tapID = "7e57ed"

const unlock = "tool:unlock"

func (v *vendor) startGadget(image string) *gadget {
	v.Helper()
	monitor, err := net.Listen("tcp", "127.0.0.1:0")
	v.must(err)
	defer monitor.Close()
	rx, tx := v.powerOn(image, "-qtest", "tcp:"+monitor.Addr().String(), "-qtest-log", os.DevNull)
	cable, port := pty.Open(v)
	g := &gadget{vendor: v, port: port, rx: rx, answers: make(chan string, 1)}
	v.must(monitor.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
	g.qtest, err = monitor.Accept()
	v.must(err)
	v.Cleanup(func() { g.qtest.Close() })

	go io.Copy(rx, cable) //nolint:errcheck // ends with the test
	go func() {
		for lines := bufio.NewScanner(tx); lines.Scan(); {
			if act, ok := strings.CutPrefix(lines.Text(), "act "); ok {
				g.mu.Lock()
				g.acts = append(g.acts, act)
				g.mu.Unlock()
			} else if strings.HasPrefix(lines.Text(), "<sequester/1 "+tapID) {
				g.answers <- lines.Text()
				continue
			}
			fmt.Fprint(cable, lines.Text(), "\r\n")
		}
	}()
	return g
}

// tell sends a request past the relay, and demands this start of the answer.
func (g *gadget) tell(words, want string) string {
	g.Helper()
	g.sent++
	head := fmt.Sprintf("sequester/1 %s%02x ", tapID, g.sent)
	_, err := io.WriteString(g.rx, framed(">", head+words))
	g.must(err)
	select {
	case answer := <-g.answers:
		if !strings.HasPrefix(answer, "<"+head+want) {
			g.Fatalf("got %.200s, want %s", answer, want)
		}
		return answer
	case <-time.After(time.Minute):
		g.Fatal("the device does not answer")
		return ""
	}
}

// hasDone demands that the device's acts since the last call are these.
func (g *gadget) hasDone(acts ...string) {
	g.Helper()
	g.owed = append(g.owed, acts...)
	g.wantIn(g.tell("status", "ready"), fmt.Sprintf(" acts=%d ", len(g.owed)))
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Equal(g.acts, g.owed) {
		g.Fatalf("the device did %q, want %q", g.acts, g.owed)
	}
}

func (g *gadget) signs(scope string) string {
	g.Helper()
	answer := g.tell(fmt.Sprintf("ask scope=%x params=%x", scope, "{}"), "signed message=")
	signed, err := hex.DecodeString(regexp.MustCompile(`message=(\w+)`).FindStringSubmatch(answer)[1])
	g.must(err)
	return string(signed)
}

func (g *gadget) unlocks(permit string) {
	g.Helper()
	g.tell(fmt.Sprintf("permit receipt=%x", permit), "accepted ")
	g.hasDone(unlock + " {}")
}

func (g *gadget) refuses(permit, reason string) {
	g.Helper()
	g.tell(fmt.Sprintf("permit receipt=%x", permit), "refused reason="+reason+" ")
	g.hasDone()
}

func (g *gadget) device(args ...string) *process {
	return g.start(append([]string{"device", "--port", g.port, "--timeout", "1m"}, args...)...)
}

// isDenied asks through the real relay.
func (g *gadget) isDenied(why actor.Reason, question ...string) {
	g.Helper()
	g.wantIn(g.device(append([]string{"ask"}, question...)...).exits(1), "Did not act: denied", string(why))
	g.hasDone()
}

// age moves the board's timer on, through QEMU's qtest protocol.
func (g *gadget) age(by time.Duration) {
	const mtime, tick = 0x200bff8, 100 * time.Nanosecond
	g.Helper()
	replies := bufio.NewScanner(g.qtest)
	fmt.Fprintf(g.qtest, "readq %#x\n", mtime)
	replies.Scan()
	now, err := strconv.ParseUint(strings.TrimPrefix(replies.Text(), "OK "), 0, 64)
	g.must(err)
	fmt.Fprintf(g.qtest, "writeq %#x %#x\n", mtime, now+uint64(by/tick))
	if replies.Scan(); replies.Text() != "OK" {
		g.Fatalf("qtest: %q, %v", replies.Text(), replies.Err())
	}
}

func TestFirmwareActsOnlyOnAPermit(t *testing.T) {
	w := newWorld(t)
	d := w.serve("authority:\n  spending:\n    - {scope: parts, tools: [order]}\n")
	v := &vendor{world: w, pins: filepath.Join(t.TempDir(), "pins.h")}
	w.run(0, "device", "header", "--key", w.newFile(w.run(0, "ledger", "key")), "--permits", "--out", v.pins)
	out := v.make("permit", "SEED="+w.newFile(rand.Text()+"seeded"))
	v.checkPermitBuild(out)
	image := filepath.Join(out, "virt.bin")
	g, other := v.startGadget(image), d.newStandIn()
	permitFor := func(signed string) string { return other.send(signed).wants(http.StatusOK) }

	firstRequest := g.signs(unlock)
	g.device("ask", "unlock").refuses(3, "not paired", "sequester device pair")
	var pairing actor.Pairing
	w.must(json.Unmarshal([]byte(g.device("pair", "Lock", "--json").exits(0)), &pairing))
	w.wantIn(g.device("pair", "lock").exits(0), "sequester actors approve "+pairing.Code)
	w.wantIn(g.device("status").exits(0), string(pairing.Key), "Acts  0")
	g.device("ask", "unlock").refuses(3, "not approved yet")
	w.run(0, "actors", "approve", pairing.Code)
	g.isDenied(actor.NotGranted, "unlock")

	w.run(0, "grant", "lock", unlock, "tool:ring", "tool:order")
	w.wantIn(g.device("ask", "Unlock", "{\n\"door\": \"Tür 🚪\"}", "--authority", d.doorURL()).exits(0), "Acted", "granted")
	g.hasDone(unlock + ` {"door":"T\u00fcr \ud83d\udeaa"}`)
	longest := `"` + strings.Repeat("x", 1733-len(unlock)-2) + `"`
	w.wantIn(g.device("ask", "unlock", longest, "--json").exits(0), `"acted": true`, `"acts": 2`)
	g.hasDone(unlock + " " + longest)

	t.Log("spending")
	w.run(0, "grant", "lock", "spend:parts", "--daily-cap", "10 USD")
	price := func(amount string) string { return `{"amount":"` + amount + `","currency":"USD"}` }
	g.device("ask", "order", price("6.00")).exits(0)
	g.device("ask", "order", price("4.00")).exits(0)
	g.hasDone("tool:order "+price("6.00"), "tool:order "+price("4.00"))
	g.isDenied(actor.SpendCapExceeded, "order", price("0.01"))

	t.Log("replays")
	request := g.signs(unlock)
	used := permitFor(request)
	g.unlocks(used)
	g.refuses(used, "not-pending")
	w.wantIn(other.send(request).wants(http.StatusConflict), string(actor.NonceReplayed))
	forRinging := permitFor(g.signs("tool:ring"))
	request = g.signs(unlock)
	g.refuses(used, "wrong-nonce")
	g.refuses(forRinging, "wrong-nonce")

	t.Log("forgeries, which leave the request waiting")
	w.run(0, "actors", "approve", other.askToPair("other"))
	w.run(0, "grant", "other", unlock)
	copied, err := actor.ParseRequest([]byte(request))
	w.must(err)
	copied.Key = actor.KeyOf(other.private)
	g.refuses(permitFor(string(copied.Sign(other.private))), "wrong-device")
	other.send(strings.Replace(request, unlock, "tool:ring", 1)).wants(http.StatusBadRequest)
	genuine := permitFor(request)
	for at, reason := range map[int]string{0: "malformed", 100: "bad-proof", len(genuine) - 20: "bad-signature"} {
		changed := []byte(genuine)
		if changed[at] = 'A'; string(changed) == genuine {
			changed[at] = 'B'
		}
		g.refuses(string(changed), reason)
	}
	g.unlocks(genuine)

	t.Log("a late permit")
	late := permitFor(g.signs(unlock))
	g.age(30 * time.Second)
	g.refuses(late, "expired")
	g.refuses(late, "not-pending")

	t.Log("a reset")
	kept, again := permitFor(firstRequest), v.startGadget(image)
	again.refuses(kept, "not-pending")
	request = again.signs(unlock)
	again.refuses(kept, "wrong-nonce")
	again.unlocks(permitFor(request))

	t.Log("revocation")
	issued, request := permitFor(again.signs(unlock)), g.signs(unlock)
	w.run(0, "revoke", "lock", unlock)
	g.refuses(permitFor(request), "denied")
	g.isDenied(actor.ScopeRevoked, "unlock")
	again.unlocks(issued) // One that was issued before stays good for its nonce.
	w.run(0, "actors", "remove", "lock")
	g.isDenied(actor.Removed, "ring")

	t.Log("requests that it cannot sign or read")
	g.tell(fmt.Sprintf("ask scope=%x params=%x", "a\x00b", "{}"), "refused reason=bad-argument")
	g.tell(fmt.Sprintf("ask scope=%x params=%x", "a", strings.Repeat("x", 1734)), "refused reason=bad-argument")
	g.tell(fmt.Sprintf("ask scope=%x params=%x", "a", strings.Repeat("x", 1733)), "refused reason=too-large")
	g.tell(fmt.Sprintf("pair name=%x", strings.Repeat("x", 65)), "refused reason=bad-argument")
	for _, words := range []string{"ask", "ask scope=61", "ask scope=61 params=61 more=61", "permit receipt=0", "check receipt=00"} {
		g.tell(words, "error reason=bad-request")
	}
	g.hasDone()
}

func (v *vendor) checkPermitBuild(out string) {
	v.checkImages(out, 96<<10)
	for _, seed := range []string{"", v.newFile("short"), v.newFile(strings.Repeat("\xff", 32))} {
		cmd := exec.Command("make", "-C", filepath.Join(firmwareDir, "permit"), "PINS="+v.pins, "OUT="+out, "SEED="+seed)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		if printed, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(printed), "Set SEED") {
			v.Errorf("the seed %q gave %v\n%s", seed, err, printed)
		}
	}
}

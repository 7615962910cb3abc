//go:build firmware

package firmware_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/cverifier"
	"github.com/sequester/sequester/internal/testkit/forge"
)

// The limits in sequester_permit.h.
const maxQuestion, maxPairing = 1733, 320

type permitCase struct {
	name, want string
	request
}

func permitCases(t testing.TB) (cases []permitCase) {
	type edit = func(*request)
	asked := cverifier.SomeQuestion().Asked()
	// Each case is a device that gets a witnessed permit at once, but for its edits.
	receipt := func(entry string, signers ...forge.Key) edit {
		return func(r *request) { r.File = []byte(forge.Prove(entry, 6, 13, signers...).String()) }
	}
	add := func(name, want string, edits ...edit) {
		r := request{Operation: cverifier.PermitAccept, Pins: devicePins(t), Permit: asked}
		receipt(asked.Permit(), thisLog, witness)(&r)
		for _, change := range edits {
			change(&r)
		}
		cases = append(cases, permitCase{name, want, r})
	}
	saying := func(lines ...string) edit { return receipt(asked.Permit(lines...), thisLog, witness) }
	answering := func(change func(*cverifier.PermitCall)) edit {
		other := asked
		change(&other)
		return receipt(other.Permit(), thisLog, witness)
	}
	after := func(ms int64) edit { return func(r *request) { r.Permit.MonotonicMS += uint64(ms) } }
	at := func(unix uint64) edit { return func(r *request) { r.Permit.UnixSeconds = unix } }
	waived := func(r *request) { r.Permit.WaiveQuorum = true }

	add("an allow", "ok")
	add("a later log's", "ok", receipt(asked.Permit(), nextLog, witness))
	add("a denial", "denied", saying("allowed no", "reason scope_revoked"))
	add("a denial with a kind reason", "denied", saying("allowed no"))
	add("a late denial", "denied", saying("allowed no"), after(30_000))
	add("the longest reason", "ok", saying("reason "+strings.Repeat("r", 128)))
	add("a longer reason", "bad-statement", saying("reason "+strings.Repeat("r", 129)))

	add("the last millisecond", "ok", after(29_999))
	add("a millisecond more", "expired", after(30_000))
	add("2^32 milliseconds on", "expired", after(1<<32))
	add("a timer that went back", "expired", after(-1))
	add("a timer that went back, and the longest life", "expired", after(-1), saying("expires 999999999999999999"))
	add("a life that a wait made longer", "ok", saying(fmt.Sprint("expires ", forge.Time+90)), after(89_999))
	add("no life", "expired", saying(fmt.Sprint("expires ", forge.Time)))
	add("an end before its time", "expired", saying(fmt.Sprint("expires ", forge.Time-1)))
	add("the clock's last second", "ok", at(forge.Time+29))
	add("a second more", "expired", at(forge.Time+30))
	add("the end of time", "expired", at(math.MaxUint64))
	add("a slow clock, and a timer that has run out", "expired", at(1), after(30_000))

	add("another device's", "wrong-device", answering(func(c *cverifier.PermitCall) { c.Seed[31] ^= 1 }))
	add("an earlier asking's", "wrong-nonce", answering(func(c *cverifier.PermitCall) { c.Nonce[31] ^= 1 }))
	add("another scope's", "wrong-request", answering(func(c *cverifier.PermitCall) { c.Scope = "ring" }))
	add("other params'", "wrong-request", answering(func(c *cverifier.PermitCall) { c.Params = "{}" }))
	add("nothing asked", "not-pending", func(r *request) { r.Permit.Pending = cverifier.Pending{} })
	add("a damaged mark", "not-pending", func(r *request) { r.Permit.Pending.Mark ^= 1 << 63 })

	add("a verdict", "bad-statement", receipt(forge.Statement(), thisLog, witness))
	add("a line more", "bad-statement", saying("x-later 1"))
	add("a stranger's log", "unknown-log", receipt(asked.Permit(), forge.LogKey("log.example/stranger"), witness))
	add("a stranger's key", "bad-signature", receipt(asked.Permit(), forge.LogKey("stranger").Named(thisLog.Name), witness))
	add("a retired log, below its size", "retired-log", receipt(asked.Permit(), oldLog, witness))
	add("a distrusted log", "distrusted-log", func(r *request) { r.Pins.Logs[1].Status = 3 })
	add("a denial turned round", "bad-proof", func(r *request) {
		denial := asked.Permit("allowed no")
		r.File = []byte(strings.Replace(forge.Prove(denial, 6, 13, thisLog, witness).String(), forge.Base64([]byte(denial)), forge.Base64([]byte(asked.Permit())), 1))
	})
	add("no cosignature", "no-quorum", receipt(asked.Permit(), thisLog))
	add("no cosignature, and the quorum waived", "ok", receipt(asked.Permit(), thisLog), waived)
	add("a false cosignature, and the quorum waived", "bad-cosignature", waived, func(r *request) {
		r.File = []byte(forge.Prove(asked.Permit(), 6, 13, thisLog).String() + witness.Sign("another body\n"))
	})

	add("no logs", "bad-pins", func(r *request) { r.Misuse = cverifier.NullLogs })
	for _, misuse := range []cverifier.Misuse{cverifier.NullPins, cverifier.NullState, cverifier.NullFile, cverifier.NullOutput} {
		add(fmt.Sprint("misuse ", misuse), "bad-argument", func(r *request) { r.Misuse = misuse })
	}
	add("a permit as a verdict", "bad-statement", func(r *request) { r.Operation = cverifier.Verify })
	add("a permit for an image", "bad-statement", func(r *request) { r.Operation = cverifier.AcceptImage })
	return cases
}

func requestsOf(cases []permitCase) (requests []request) {
	for _, c := range cases {
		requests = append(requests, c.request)
	}
	return requests
}

// The runner also checks that ok, denied and expired use the request up, and that nothing else does.
func TestFirmwareJudgesPermits(t *testing.T) {
	cases := permitCases(t)
	for i, answer := range everywhere(t, requestsOf(cases)...) {
		if c := cases[i]; answer.Result() != c.want {
			t.Errorf("%s: got %s, want %s", c.name, answer.Result(), c.want)
		}
	}
}

func TestFirmwareTakesAPermitOnceAndNoChangedByteOfIt(t *testing.T) {
	c, question := build.Start(t, "sanitized"), cverifier.SomeQuestion()
	_, trust := cverifier.ParseTrust(t, thisLog.String())
	r := request{Operation: cverifier.PermitAccept, Pins: cverifier.Pins{Trust: trust}, Permit: question}
	r.Permit.Pending = c.Call(t, request{Operation: cverifier.PermitAsk, Permit: question}).Permit.Pending
	offer := func(file []byte) cverifier.Answer {
		r.File = file
		answer := c.Call(t, r)
		r.Permit.Pending = answer.Permit.Pending
		return answer
	}

	genuine := forge.Prove(question.Permit(), 6, 13, thisLog).String()
	for i := range len(genuine) {
		changed := []byte(genuine)
		changed[i] ^= 1 << (i % 8)
		for _, file := range [][]byte{changed, changed[:i]} {
			if result := offer(file).Result(); result == "ok" || r.Permit.Pending == (cverifier.Pending{}) {
				t.Fatalf("got %s for %q", result, file)
			}
		}
	}
	first := offer([]byte(genuine))
	if p := first.Permit; first.Result() != "ok" || p.Index != 6 || p.Time != forge.Time || p.Expires != forge.Time+30 || p.Reason() != "granted" {
		t.Errorf("got %s, %+v", first.Result(), p)
	}
	if again := offer([]byte(genuine)).Result(); again != "not-pending" {
		t.Errorf("a replay gave %s", again)
	}
}

func signingCases() (cases []permitCase) {
	type call = cverifier.PermitCall
	add := func(operation cverifier.Operation, name, want string, change func(*call)) {
		r := request{Operation: operation, Permit: cverifier.SomeQuestion().Asked()}
		change(&r.Permit)
		cases = append(cases, permitCase{name, want, r})
	}
	for _, operation := range []cverifier.Operation{cverifier.PermitPair, cverifier.PermitAsk} {
		add(operation, "a sound call", "ok", func(*call) {})
		add(operation, "a cleared seed", "bad-argument", func(c *call) { c.Seed = [32]byte{} })
		add(operation, "an erased seed", "bad-argument", func(c *call) { copy(c.Seed[:], strings.Repeat("\xff", 32)) })
		for _, misuse := range []cverifier.Misuse{cverifier.NullIdentity, cverifier.DamagedIdentity, cverifier.NullScope, cverifier.NullOutput} {
			cases = append(cases, permitCase{fmt.Sprint("misuse ", misuse), "bad-argument", request{Operation: operation, Misuse: misuse, Permit: cverifier.SomeQuestion()}})
		}
	}
	add(cverifier.PermitPair, "the longest name", "ok", func(c *call) { c.Scope, c.Capacity = "0"+strings.Repeat("a-_", 20)+".z9", maxPairing })
	for _, name := range []string{"", "Lamp", "-lamp", `a"b`, "a b", "a\nkind agent", "é", strings.Repeat("a", 65)} {
		add(cverifier.PermitPair, "the name "+name, "bad-argument", func(c *call) { c.Scope = name })
	}
	filled := func(size int) func(*call) {
		return func(c *call) { c.Params, c.Capacity = strings.Repeat("~", size-len(c.Scope)), 2*actor.MaxRequest }
	}
	add(cverifier.PermitAsk, "the longest request", "ok", filled(maxQuestion))
	add(cverifier.PermitAsk, "a byte more", "too-large", filled(maxQuestion+1))
	add(cverifier.PermitAsk, "a cleared nonce", "bad-argument", func(c *call) { c.Nonce = [32]byte{} })
	add(cverifier.PermitAsk, "a line in the scope", "bad-argument", func(c *call) { c.Scope = "a\nparams {}" })
	add(cverifier.PermitAsk, "no params", "bad-argument", func(c *call) { c.Params = "" })
	return cases
}

// wantGoSigned holds a message to what Go would send. Ed25519 has one signature for a text.
func wantGoSigned(t *testing.T, r request, answer cverifier.Answer) {
	t.Helper()
	want := r.Permit.Request().Sign(r.Permit.Private())
	if r.Operation == cverifier.PermitPair {
		want, _ = json.Marshal(actor.NewPairRequest(r.Permit.Scope, actor.Device, r.Permit.Private()))
	} else if answer.Permit.Pending != r.Permit.Asked().Pending {
		t.Errorf("C waits for %+v after %q", answer.Permit.Pending, want)
	}
	if answer.Permit.MessageSHA256 != sha256.Sum256(want) {
		t.Errorf("C did not write %q", want)
	}
}

func TestFirmwareSignsWhatGoSigns(t *testing.T) {
	cases := signingCases()
	for i, answer := range everywhere(t, requestsOf(cases)...) {
		if c := cases[i]; answer.Result() != c.want {
			t.Errorf("%s (operation %d): got %s, want %s", c.name, c.Operation, answer.Result(), c.want)
		} else if c.want == "ok" {
			wantGoSigned(t, c.request, answer)
		}
	}
}

func TestFirmwareSignsJustTheRequestsThatGoReads(t *testing.T) {
	c, random, signed := build.Start(t, "sanitized"), rand.New(rand.NewPCG(4, 4)), 0
	const tries = 600
	for range tries {
		q := cverifier.SomeQuestion()
		q.Seed, q.Nonce = forge.Digest(fmt.Sprint(random.Uint64())), forge.Digest(fmt.Sprint(random.Uint64()))
		text := pick(random, []*string{&q.Scope, &q.Params})
		*text, _, _ = strings.Cut(mutate(random, *text+strings.Repeat("x", pick(random, []int{0, maxQuestion - 23}))), "\x00")

		r := request{Operation: cverifier.PermitAsk, Permit: q}
		answer := c.Call(t, r)
		if read, err := actor.ParseRequest(q.Request().Sign(q.Private())); (err == nil && read == q.Request()) != (answer.Result() == "ok") {
			t.Fatalf("C says %s and Go %v of %+v", answer.Result(), err, q.Request())
		}
		if answer.Result() == "ok" {
			wantGoSigned(t, r, answer)
			signed++
		}
	}
	if signed < tries/10 || signed > tries*9/10 {
		t.Errorf("%d of %d were signed", signed, tries)
	}
}

func TestFirmwareKeepsWithinAnyBuffer(t *testing.T) {
	c, q := build.Start(t, "sanitized"), cverifier.SomeQuestion()
	pairing, _ := json.Marshal(actor.NewPairRequest(q.Scope, actor.Device, q.Private()))
	for operation, size := range map[cverifier.Operation]int{cverifier.PermitPair: len(pairing), cverifier.PermitAsk: len(q.Request().Sign(q.Private()))} {
		for q.Capacity = 0; q.Capacity <= size; q.Capacity++ {
			want := "too-large"
			if q.Capacity == size {
				want = "ok"
			}
			if got := c.Call(t, request{Operation: operation, Permit: q}).Result(); got != want {
				t.Errorf("%d bytes in %d: %s", size, q.Capacity, got)
			}
		}
	}
}

func TestFirmwareMakesNoNonceWithoutEntropy(t *testing.T) {
	const perNonce = 64 * 4
	noise := make([]byte, 2*perNonce)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	first, second := sha256.Sum256(noise[:perNonce]), sha256.Sum256(noise[perNonce:])
	for name, c := range map[string]struct{ samples, nonces []byte }{
		"a sound generator":        {noise, slices.Concat(first[:], second[:])},
		"one that fails":           {noise[:len(noise)-4], first[:]},
		"one that is stuck":        {make([]byte, len(noise)), nil},
		"one that sticks for once": {slices.Concat(noise[:len(noise)-4], noise[len(noise)-8:]), first[:]},
	} {
		cmd := exec.Command(string(build) + "/host/nonce")
		cmd.Env, cmd.Stdin = []string{"ASAN_OPTIONS=detect_leaks=0"}, bytes.NewReader(c.samples)
		if got, err := cmd.Output(); err != nil || !bytes.Equal(got, c.nonces) {
			t.Errorf("%s gave %x, %v", name, got, err)
		}
	}
}

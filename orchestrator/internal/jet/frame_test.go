package jet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func framesOf(t testing.TB, m message, signer *Identity, room int) (frames []frame) {
	t.Helper()
	check(t, m.cut(signer, room, func(data []byte) error {
		f, ok := parseFrame(data)
		if !ok {
			return fmt.Errorf("%x does not parse", data)
		}
		frames = append(frames, f)
		return nil
	}))
	return frames
}

func TestSignedTextsAreFixed(t *testing.T) {
	e := envelope{from: "UA", to: "UB"}
	f := frame{header{Call: callID{1}, Digest: digest{2}, Size: 9, Offset: 6}, []byte("abc")}
	zeros := func(n int) string { return strings.Repeat("00", n) }
	rest := "from UA\nto UB\ncall 01" + zeros(15) + "\nmessage 02" + zeros(31) +
		"\nsize 9\noffset 6\npart ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\n"
	if got := string(e.text(f)); got != "sequester/worker-request/v1\n"+rest {
		t.Errorf("got %s", got)
	}
	e.request = &digest{3}
	if got := string(e.text(f)); got != "sequester/worker-reply/v1\nrequest 03"+zeros(31)+"\n"+rest {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprintf("%x", f.marshal()); got != "01"+zeros(15)+"02"+zeros(31)+"00000009"+"00000006"+zeros(64)+"616263" {
		t.Errorf("got %s", got)
	}
}

func TestFrameHoldsOnlyInItsOwnEnvelope(t *testing.T) {
	daemon, worker, other := newIdentity(t), newIdentity(t), newIdentity(t)
	reply := envelope{from: daemon.key, to: worker.key, request: &digest{1}}
	f := framesOf(t, reply.enclose(callID{1}, []byte("yes, go on")), daemon, 4)[1]
	if !reply.holds(f) {
		t.Fatal("an honest frame does not hold")
	}
	for name, e := range map[string]envelope{
		"from another":        {other.key, worker.key, reply.request},
		"to another":          {daemon.key, other.key, reply.request},
		"reflected":           {worker.key, daemon.key, reply.request},
		"for another request": {daemon.key, worker.key, &digest{2}},
		"as a request":        {daemon.key, worker.key, nil},
	} {
		if e.holds(f) {
			t.Errorf("it holds %s", name)
		}
	}
	if reply.holds(framesOf(t, reply.enclose(callID{1}, nil), other, 4)[0]) {
		t.Error("it holds under another's signature")
	}
	for i := range f.marshal() {
		data := f.marshal()
		data[i] ^= 1
		if changed, ok := parseFrame(data); ok && reply.holds(changed) {
			t.Errorf("it holds with byte %d changed", i)
		}
	}
}

// Each try has its own size of part, as after a move to another server, and loses frames.
func TestMessageIsAssembledFromBrokenTries(t *testing.T) {
	id, random := newIdentity(t), rand.New(rand.NewPCG(1, 2))
	var a assembly
	for size := range 40 {
		m := envelope{}.enclose(callID{}, noise(size))
		var got []byte
		for tries, whole := 0, false; !whole; tries++ {
			if tries == 100 {
				t.Fatalf("%d bytes never arrive", size)
			}
			for _, f := range framesOf(t, m, id, 5+random.IntN(10)) {
				if !whole && random.IntN(3) > 0 {
					got, whole = a.add(f)
				}
			}
		}
		if !bytes.Equal(got, m.body) || a.body != nil {
			t.Fatalf("got %x, want %x; %d bytes are still held", got, m.body, len(a.body))
		}
	}
}

func TestPartsOfTwoMessagesDoNotMix(t *testing.T) {
	id := newIdentity(t)
	cut := func(text string) []frame { return framesOf(t, envelope{}.enclose(callID{}, []byte(text)), id, 4) }
	first, second, short := cut("deny job"), cut("take all"), cut("hi")
	lying := short[0]
	lying.part = []byte("ho")
	var a assembly
	var got []string
	for _, f := range []frame{first[0], second[1], short[0], lying, first[1], first[0], second[0], first[1], second[1]} {
		if body, whole := a.add(f); whole {
			got = append(got, string(body))
		}
	}
	if want := "hi,deny job,take all"; strings.Join(got, ",") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestOneWorkersOpenCallsAreBounded(t *testing.T) {
	c := &caller{open: map[callID]bool{}}
	admitted := func(tries, size int) (n int) {
		for i := range tries {
			if c.admit(callID{byte(i), byte(i >> 8)}, size) {
				n++
			}
		}
		return n
	}
	if large, small := admitted(9, MaxMessage), admitted(2*maxOpenCalls, 0); large != 4 || small != maxOpenCalls-4 {
		t.Errorf("admitted %d large calls and %d small ones", large, small)
	}
	if c.release(callID{}, MaxMessage); admitted(9, MaxMessage) != 1 {
		t.Error("an answered call does not make room for exactly one")
	}
}

func FuzzFrame(f *testing.F) {
	frames := framesOf(f, envelope{}.enclose(callID{1}, []byte("two parts")), newIdentity(f), 5)
	f.Add(frames[0].marshal(), frames[1].marshal())
	f.Add(frame{header: header{Size: oversized}}.marshal(), frame{header{Size: 1, Offset: 1<<32 - 1}, []byte{0}}.marshal())
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var a assembly
		for _, data := range [][]byte{first, second} {
			parsed, ok := parseFrame(data)
			if !ok {
				continue
			}
			if !bytes.Equal(parsed.marshal(), data) {
				t.Fatalf("%x has a second encoding", data)
			}
			body, whole := a.add(parsed)
			if whole && (envelope{}).enclose(parsed.Call, body).head != (header{Call: parsed.Call, Digest: parsed.Digest, Size: parsed.Size}) {
				t.Fatalf("%x is not the message that its frame names", body)
			}
			if len(a.body) > len(first)+len(second) {
				t.Fatalf("%d bytes are held", len(a.body))
			}
		}
	})
}

//go:build interop

package protocol

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/nbd-wtf/go-nostr"
	"github.com/nbd-wtf/go-nostr/nip19"
)

func TestHostNostrTools(t *testing.T) {
	hosts := os.Getenv("SEQUESTER_TEST_HOSTS")
	if hosts == "" {
		t.Fatal("SEQUESTER_TEST_HOSTS is not set; run make test-interop")
	}
	events := map[string]nostr.Event{}
	for kind, s := range samples() {
		events[kind] = s.event
	}
	events["forgery"] = edited(events["grant"], withTag("alt", "x"), func(e *nostr.Event) { e.ID = e.GetID() })

	full := make([]byte, MaxData)
	for i := range full {
		full[i] = byte(i)
	}
	cases := []struct {
		frame     Frame
		plaintext string
	}{
		{Frame{1, 0, Packet{Type: Open, Rows: 24, Cols: 80}}, `"seq":1,"ack":0,"packet":{"type":"open","rows":24,"cols":80}`},
		{Frame{2, 1, Packet{Type: Data, Data: []byte("\x03")}}, `"seq":2,"ack":1,"packet":{"type":"data","data":"Aw=="}`},
		{Frame{3, 1, Packet{Type: Data, Data: full}}, `"seq":3,"ack":1,"packet":{"type":"data","data":"` + base64.StdEncoding.EncodeToString(full) + `"}`},
		{Frame{4, 2, Packet{Type: Resize, Rows: 1000, Cols: 1}}, `"seq":4,"ack":2,"packet":{"type":"resize","rows":1000,"cols":1}`},
		{Frame{0, 3, Packet{Type: Ack}}, `"seq":0,"ack":3,"packet":{"type":"ack"}`},
		{Frame{5, 3, Packet{Type: Close}}, `"seq":5,"ack":3,"packet":{"type":"close"}`},
	}
	_, keeper := conversations()
	var frames []nostr.Event
	for i, c := range cases {
		frames = append(frames, must(keeper.Seal(c.frame, uint64(i), now)))
		events[fmt.Sprint("frame ", i)] = frames[i]
	}
	var nsecs []string
	for _, key := range []Key{owner, agent, gateway} {
		nsecs = append(nsecs, must(nip19.EncodePrivateKey(key.secret())))
	}

	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "--eval", string(must(os.ReadFile("testdata/peer.mjs"))))
	node.Dir, node.Env, node.Stderr = filepath.Join(hosts, "nostr-tools"), []string{"HOME=" + t.TempDir()}, t.Output()
	node.Stdin = bytes.NewReader(must(json.Marshal(map[string]any{"nsecs": nsecs, "events": events, "frames": frames, "scope": scope, "now": now.Unix()})))
	output, err := node.Output()
	if err != nil {
		t.Fatalf("node: %v", err)
	}
	var its struct {
		Verified              map[string]bool
		Npub                  string
		Plaintexts            []string
		Request, Grant, Ended nostr.Event
		Replies               []nostr.Event
	}
	must(0, json.Unmarshal(output, &its))

	for kind := range events {
		if verified, judged := its.Verified[kind]; !judged || verified != (kind != "forgery") {
			t.Errorf("nostr-tools verified our %s: %v", kind, verified)
		}
	}
	if its.Npub != owner.public.Npub() {
		t.Errorf("its npub is %s, and ours %s", its.Npub, owner.public.Npub())
	}
	p := plea{Standing: Standing{Owner: owner.public, Scope: scope, Delegations: []Delegation{must(ReadDelegation(events["delegation"], now))}}}
	p.list(owner, scope.Channel, owner, agent, gateway)
	if err := p.Authorize(must(ReadRequest(its.Request, now)), must(ReadGrant(its.Grant, now)), now); err != nil {
		t.Errorf("its request and grant: %v", err)
	}
	if status, err := ReadStatus(its.Ended, now); err != nil || status.Grant.Event.ID != its.Grant.ID || status.BytesOut != 7 {
		t.Errorf("its status reads as %+v, %v", status, err)
	}
	reading := must(NewConversation(agent, gateway.public, scope, its.Grant.ID, ""))
	for i, c := range cases {
		if want := `{"grant":"` + otherID + `",` + c.plaintext + `}`; its.Plaintexts[i] != want {
			t.Errorf("it decrypted %.200s, want %.200s", its.Plaintexts[i], want)
		}
		if got, err := reading.Open(its.Replies[i], now); err != nil || !reflect.DeepEqual(got, c.frame) {
			t.Errorf("its frame opens as %v, %v, want %v", got, err, c.frame)
		}
	}
}

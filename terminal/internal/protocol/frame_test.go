package protocol

import (
	"bytes"
	"encoding/base64"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func conversations() (client, keeper *Conversation) {
	return must(NewConversation(gateway, agent.public, scope, otherID, otherUUID)), must(NewConversation(agent, gateway.public, scope, otherID, otherUUID))
}

func TestFramesRoundTrip(t *testing.T) {
	client, keeper := conversations()
	longest := 0
	for _, frame := range []Frame{
		{1, 0, Packet{Type: Open, Rows: 1, Cols: MaxSize}},
		{2, 1, Packet{Type: Data, Data: []byte("\x00\xff secret")}},
		{math.MaxUint64, math.MaxUint64, Packet{Type: Data, Data: bytes.Repeat([]byte{0xff}, MaxData)}},
		{3, 1, Packet{Type: Resize, Rows: 24, Cols: 80}},
		{4, 1, Packet{Type: Close, Reason: "not-member"}},
		{0, 9, Packet{Type: Ack}},
	} {
		event := must(client.Seal(frame, 7, now))
		if got, err := keeper.Open(event, now); err != nil || !reflect.DeepEqual(got, frame) {
			t.Errorf("sealed %v, and opened %v, %v", frame, got, err)
		}
		if _, err := client.Open(event, now); !errors.Is(err, Misaddressed) {
			t.Errorf("a frame sent back to its sender: %v", err)
		}
		if GrantOf(event) != otherID || ClaimOf(event) != otherUUID || TicketOf(event) != keeper.PeerTicket(7) {
			t.Errorf("the tags are %v", event.Tags)
		}
		longest = max(longest, len(event.Content))
	}
	if longest != MaxFrameContent {
		t.Errorf("the longest content is %d bytes", longest)
	}
}

func TestNoTicketServesTwice(t *testing.T) {
	client, keeper := conversations()
	tickets := map[string]bool{client.PeerTicket(0): true, keeper.PeerTicket(0): true, keeper.PeerTicket(1): true}
	tickets[must(NewConversation(agent, gateway.public, scope, scope.Thread, otherUUID)).PeerTicket(0)] = true
	tickets[must(NewConversation(agent, gateway.public, scope, otherID, NewClaim())).PeerTicket(0)] = true
	tickets[must(NewConversation(owner, agent.public, scope, otherID, otherUUID)).PeerTicket(0)] = true
	if len(tickets) != 6 {
		t.Errorf("six directions, serials, grants, claims and keys have %d tickets", len(tickets))
	}
}

func plaintexts() map[string]error {
	frame := func(numbers, packet string) string {
		return `{"grant":"` + otherID + `",` + numbers + `,"packet":{` + packet + `}}`
	}
	packet := func(members string) string { return frame(`"seq":1,"ack":0`, members) }
	data := func(text string) string { return packet(`"type":"data","data":"` + text + `"`) }
	return map[string]error{
		data("aGk="):     nil,
		data("aGk"):      Malformed,
		data("aGl="):     Malformed,
		data(`aG\nk=`):   Malformed,
		data("-_-_"):     Malformed,
		data(""):         Malformed,
		data("aGk=aGk="): Malformed,
		data(base64.StdEncoding.EncodeToString(make([]byte, MaxData+1))): Oversized,
		strings.Replace(data("aGk="), otherID, scope.Thread, 1):          Misaddressed,

		packet(`"type":"open","rows":1000,"cols":1`):   nil,
		packet(`"type":"open","rows":1001,"cols":1`):   Malformed,
		packet(`"type":"resize","rows":1,"cols":0`):    Malformed,
		packet(`"type":"resize","rows":1,"cols":1001`): Malformed,
		packet(`"type":"resize","rows":1`):             Malformed,
		packet(`"type":"close","rows":0,"cols":0`):     Malformed,
		packet(`"type":"close","data":""`):             Malformed,
		packet(`"type":"close","reason":"\u001b[2J"`):  Malformed,
		packet(`"type":"close","type":"close"`):        Malformed,
		packet(`"type":"close","command":"sh"`):        Malformed,
		packet(`"type":"exec"`):                        Malformed,
		packet(`"type":"ack"`):                         Malformed,
		frame(`"seq":0,"ack":1`, `"type":"ack"`):       nil,
		frame(`"seq":0,"ack":1`, `"type":"close"`):     Malformed,
		frame(`"seq":-1,"ack":1`, `"type":"close"`):    Malformed,
		frame(`"seq":1`, `"type":"close"`):             Malformed,
		frame(`"ack":1`, `"type":"ack"`):               Malformed,
	}
}

func TestPlaintextsAreReadStrictly(t *testing.T) {
	_, keeper := conversations()
	for plaintext, want := range plaintexts() {
		if _, err := keeper.readFrame(plaintext); !errors.Is(err, want) {
			t.Errorf("%.200s: got %v, want %v", plaintext, err, want)
		}
	}
}

func FuzzFrame(f *testing.F) {
	client, keeper := conversations()
	for plaintext := range plaintexts() {
		f.Add(plaintext[:min(len(plaintext), 300)])
	}
	f.Add(must(client.Seal(Frame{1, 0, Packet{Type: Close}}, 0, now)).Content)
	f.Fuzz(func(t *testing.T, text string) {
		if plaintext, err := decrypt(text, keeper.shared()); err == nil {
			text = plaintext
		}
		frame, err := keeper.readFrame(text)
		if err != nil {
			return
		}
		again, err := keeper.readFrame(string(must(json.Marshal(frameBody{otherID, &frame.Seq, &frame.Ack, frame.Packet.body()}))))
		if err != nil || !reflect.DeepEqual(again, frame) {
			t.Errorf("%q reads as %v, and then as %v, %v", text, frame, again, err)
		}
	})
}

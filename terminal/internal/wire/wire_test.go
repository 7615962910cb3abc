package wire

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

var wellFormed = []string{
	`["EVENT",{"kind":5,"created_at":1,"tags":[["e","<\n"]],"content":"é"}]`, `["EVENT","a\"b",{"kind":24203}]`,
	`["REQ","s",{"kinds":[5],"#e":["x"],"limit":0},{"since":1}]`, `["CLOSE","s"]`, `["EOSE","s"]`,
	`["OK","id",true,""]`, `["OK","id",false]`, `["CLOSED","s","why"]`, `["NOTICE","hello"]`,
}

func TestParseTakesOnlyWellFormedMessages(t *testing.T) {
	for _, text := range wellFormed {
		if m, err := Parse([]byte(text)); err != nil || !strings.HasPrefix(text, `["`+m.Label+`"`) {
			t.Errorf("%s: %q, %v", text, m.Label, err)
		}
	}
	for _, text := range []string{
		``, `{}`, `["EOSE"]`, `["NOT EOSE","s"]`, `["EOSE",1]`, `["EOSE","s","more"]`, `["EOSE","s"]x`,
		`["OK","id","true",""]`, `["EVENT",{"kind":"5"}]`, `["EVENT",{"tags":[[1]]}]`, `["REQ","s",[]]`,
	} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func TestUnsignedFieldsAreNotPassedOn(t *testing.T) {
	m, err := Parse([]byte(`["EVENT",{"kind":5,"stowaway":1}]`))
	if err != nil || m.Event.Kind != 5 || m.Event.GetExtra("stowaway") != nil {
		t.Fatalf("%v, %v", m.Event, err)
	}
}

// What is read can be written, and what is written reads as the same event.
func FuzzParse(f *testing.F) {
	for _, text := range wellFormed {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := Parse(text)
		if err != nil {
			return
		}
		written, err := m.Text()
		if errors.Is(err, ErrOversized) || m.Label == Request {
			return
		}
		again, err := Parse(written)
		if err != nil || again.Label != m.Label || again.ID != m.ID || again.Accepted != m.Accepted ||
			!bytes.Equal([]byte(string([]rune(string(m.Event.Serialize())))), again.Event.Serialize()) {
			t.Fatalf("%q became %q: %v", text, written, err)
		}
	})
}

package rawjson

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestValueIsKeptAsWritten(t *testing.T) {
	const written = "{ \"a\":1.10,\"a\":1e999,\"\\u0062\":\"\\ud800\xff\"}"
	var (
		name string
		raw  Value
	)
	if err := (Members{"name": &name, "raw": &raw}).Read([]byte(` {"raw" : ` + written + ` ,"name":"é"}` + "\r\n")); err != nil || string(raw) != written || name != "é" {
		t.Errorf("%q, %q, %v", name, raw, err)
	}
}

func TestRefusals(t *testing.T) {
	for data, why := range map[string]string{
		``:                                   "no JSON object",
		`["secret"]`:                         "no JSON object",
		`{"name":"secret"`:                   "malformed",
		`{"raw":secret}`:                     "malformed",
		`{"name":"secret"}{}`:                "text follows",
		`{"name":null,"n\u0061me":"secret"}`: "twice",
		`{"Name":"secret"}`:                  "only these are taken: name, raw",
		`{"name":["secret"]}`:                "wrong type",
		`{"name":"secret\ud800"}`:            "UTF-8",
	} {
		err := Members{"name": new(string), "raw": new(Value)}.Read([]byte(data))
		if err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v, want %q", data, err, why)
		}
	}
}

// FuzzRead holds whatever Read accepts to the standard library's reading of it.
func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"name":"a","raw":{"b":1,"b":[2]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			name string
			raw  Value
			peer struct {
				Name string
				Raw  *json.RawMessage
			}
		)
		if (Members{"name": &name, "raw": &raw}).Read(data) != nil {
			return
		}
		if err := json.Unmarshal(data, &peer); err != nil || peer.Name != name || (peer.Raw == nil) != (raw == nil) || raw != nil && !bytes.Equal(*peer.Raw, raw) {
			t.Errorf("%q and %q, against %+v, %v", name, raw, peer, err)
		}
	})
}

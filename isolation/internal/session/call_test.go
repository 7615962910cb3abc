//go:build linux

package session

import (
	"bytes"
	"io"
	"testing"
	"unicode/utf8"

	"github.com/sequester/sequester/isolation/internal/wire"
)

func FuzzExchange(f *testing.F) {
	f.Add(byte(wire.KindResult), []byte("result"))
	f.Add(byte(wire.KindFailure), []byte(`{"Message":"\ud800","Limit":"disk"}`))
	f.Add(byte(wire.KindFailure), []byte(`{"Message":"x`+string(bytes.Repeat([]byte("é"), wire.MaxMessage))+`"}`))
	f.Add(byte(wire.KindSetup), []byte("{}"))
	f.Fuzz(func(t *testing.T, kind byte, payload []byte) {
		const limit = 64
		var reply bytes.Buffer
		if err := wire.Write(&reply, wire.Kind(kind), payload); err != nil {
			t.Fatal(err)
		}
		output, failure, err := exchange(t.Context(), struct {
			io.Reader
			io.Writer
		}{&reply, io.Discard}, "task", nil, limit, func() func() { return func() {} })
		switch {
		case err != nil:
		case failure != nil:
			if len(failure.Message) > wire.MaxMessage || !utf8.ValidString(failure.Message) {
				t.Errorf("a message of %d bytes: %q", len(failure.Message), failure.Message)
			}
		case wire.Kind(kind) != wire.KindResult || len(output) > limit || !bytes.Equal(output, payload):
			t.Errorf("a frame of kind %d gave the result %q", kind, output)
		}
	})
}

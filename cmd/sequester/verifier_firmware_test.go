//go:build firmware

package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
)

func TestFirmwareVerifiesRealReceiptsUnderQEMU(t *testing.T) {
	const riscv = cverifier.Build("../../firmware/build")
	w := newWorld(t)
	checked := w.start("review", "--json").concludes(0, "checked", "no_model")
	approved := w.authorizes()
	release := func(image string) string {
		out := w.newFile("")
		w.run(0, "release", approved.Receipt, "--artifact", w.newFile(image), "--out", out)
		return out
	}
	first, second := release("first"), release("second")

	trust, tables := cverifier.ParseTrust(t, approved.Key)
	proven, err := trust.Verify([]byte(w.read(first)))
	w.must(err)
	digest := func(digits string) [32]byte {
		sum, err := hex.DecodeString(strings.TrimSpace(digits))
		w.must(err)
		return [32]byte(sum)
	}
	pins := cverifier.Pins{
		Trust: tables, Repo: digest(proven.Statement.Repo), Follow: true,
		Policies: [][32]byte{digest(w.run(0, "policy", "digest", "--host", "builtin"))},
	}

	var state *cverifier.State
	ask := func(operation cverifier.Operation, file, image, want string) cverifier.Answer {
		t.Helper()
		answer := riscv.QEMU(t, cverifier.Request{Operation: operation, Pins: pins, State: state, Image: sha256.Sum256([]byte(image)), File: []byte(file)})[0]
		if answer.Result() != want {
			t.Fatalf("got %s, want %s for\n%s", answer.Result(), want, file)
		}
		state = &answer.State
		return answer
	}
	for _, o := range []outcome{checked, approved} {
		if a := ask(cverifier.Verify, w.read(o.Receipt), "", "ok"); hex.EncodeToString(a.Commit[:a.IDSize]) != o.Commit || (a.Authorizes == 1) != o.Authorizes {
			t.Errorf("C reads %+v from the receipt of %+v", a, o)
		}
	}
	ask(cverifier.AcceptImage, w.read(approved.Receipt), "first", "wrong-image")
	ask(cverifier.AcceptImage, w.read(first), "second", "wrong-image")
	ask(cverifier.AcceptImage, w.read(first), "first", "ok")
	ask(cverifier.AcceptImage, w.read(second), "second", "needs-consistency")
	ask(cverifier.Follow, w.run(0, "ledger", "consistency", fmt.Sprint(state.FollowedSize), "--to", second), "", "ok")
	ask(cverifier.AcceptImage, w.read(second), "second", "ok")
	ask(cverifier.AcceptImage, w.read(first), "first", "rollback")
}

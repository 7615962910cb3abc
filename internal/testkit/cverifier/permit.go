package cverifier

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/forge"
)

// PermitCall is what the functions of sequester_permit.h take besides trust and a file.
type PermitCall struct {
	Seed, Nonce [32]byte
	// To pair, Scope is the name.
	Scope, Params string
	Capacity      int
	WaiveQuorum   bool
	Pending       Pending
	// MonotonicMS is the question's, or the present one.
	MonotonicMS, UnixSeconds uint64
}

// Pending is sequester_pending, byte for byte.
type Pending struct {
	Mark, AskedMS       uint64
	Key, Request, Nonce [32]byte
}

// PermitAnswer is what those functions wrote.
type PermitAnswer struct {
	Pending              Pending
	Index, Time, Expires uint64
	ReasonText           [129]byte
	MessageSHA256        [32]byte
}

// Reason is sequester_permit's.
func (a PermitAnswer) Reason() string { return strings.TrimRight(string(a.ReasonText[:]), "\x00") }

// AskedMS is when SomeQuestion is asked.
const AskedMS = 1 << 40

// SomeQuestion returns a sound call of PermitAsk or PermitPair.
func SomeQuestion() PermitCall {
	return PermitCall{
		Seed: forge.Digest("seed"), Nonce: forge.Digest("nonce"), Scope: "unlock", Params: `{"door": "front"}`,
		Capacity: actor.MaxRequest, MonotonicMS: AskedMS,
	}
}

// Private returns the device's key.
func (c PermitCall) Private() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(c.Seed[:]) }

// Request returns the question as Go has it.
func (c PermitCall) Request() actor.Request {
	return actor.Request{Key: actor.KeyOf(c.Private()), Nonce: c.Nonce, Scope: c.Scope, Params: c.Params}
}

// Asked returns the call with the Pending that asking it must give, by Go's digests.
func (c PermitCall) Asked() PermitCall {
	const mark = 0x5AC3A53C96E1691E
	request, _ := hex.DecodeString(c.Request().Digest())
	c.Pending = Pending{mark, c.MonotonicMS, [32]byte(c.Private()[32:]), [32]byte(request), sha256.Sum256(c.Nonce[:])}
	return c
}

// Permit returns an entry that allows the question for 30 seconds. Each change,
// "name value", replaces the line of that name.
func (c PermitCall) Permit(changes ...string) string {
	r := c.Request()
	lines := []string{
		"sequester/permit/v1", "key " + string(r.Key), "request " + r.Digest(), "nonce " + r.NonceDigest(),
		"allowed yes", "reason granted", fmt.Sprint("expires ", forge.Time+30), fmt.Sprint("time ", forge.Time),
	}
	return forge.Change(lines, changes...)
}

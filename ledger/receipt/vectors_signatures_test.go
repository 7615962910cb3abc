package receipt_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/testkit/forge"
)

var (
	secondLog = forge.LogKey("log.example/b")
	stolenLog = forge.LogKey("log.example/stolen")
	stranger  = forge.WitnessKey("stranger.example")
)

func witnessKeys(count int) []forge.Key {
	var keys []forge.Key
	for i := range count {
		keys = append(keys, forge.WitnessKey(fmt.Sprintf("witness.example/%d", i)))
	}
	return keys
}

// underWitnesses trusts vectorLog and the witnesses w0, w1 and so on.
func (s *vectorSet) underWitnesses(name string, count int, rules ...string) []forge.Key {
	keys, lines := witnessKeys(count), []string{"log " + vectorLog.String()}
	for i, key := range keys {
		lines = append(lines, fmt.Sprintf("witness w%d %s", i, key))
	}
	s.under(name, append(lines, rules...)...)
	return keys
}

func (s *vectorSet) underOneWitness() { s.underWitnesses("one-witness", 1, "quorum w0") }

func (s *vectorSet) underSuccession() {
	s.under("succession", "distrusted "+stolenLog.String(), "retired "+vectorLog.String()+" 6", "log "+secondLog.String())
}

func signedOnly(lines ...string) forge.Receipt {
	r := plainReceipt()
	r.Signatures = lines
	return r
}

func flipped(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1
	return data
}

func (s *vectorSet) addSignatureLines() {
	body := plainReceipt().Body
	own, other, signature := vectorLog.Sign(body), stranger.Sign(body), vectorLog.Signature(body, 0)
	impostor := secondLog.Named(vectorLog.Name)
	var crowd, postQuantum []string
	for i := range 100 {
		crowd = append(crowd, stranger.Line([]byte{byte(i)}))
	}
	for _, w := range witnessKeys(16) {
		postQuantum = append(postQuantum, w.Line(bytes.Repeat([]byte{0xa5}, 8+2420)))
	}

	s.receipt("unknown-signer", "ok", "an unknown witness is skipped", withLines(other))
	s.receipt("unknown-signer-first", "ok", "the log's line need not come first", signedOnly(other, own))
	s.receipt("unknown-signer-twice", "ok", "two different lines by one unknown key", withLines(other, crowd[0]))
	s.receipt("unknown-key-of-log", "ok", "the log's name with another key ID is an unknown signer", withLines(impostor.Sign(body)))
	s.receipt("post-quantum-lines", "ok", "16 unknown lines of ML-DSA-44's size", signedOnly(append(postQuantum, own)...))
	s.receipt("signatures-100", "ok", "the most lines, each with the shortest signature", withLines(crowd[:99]...))
	s.receipt("signatures-101", "malformed", "one line too many", withLines(crowd...))
	s.receipt("no-signature", "malformed", "no signature line", signedOnly())
	s.receipt("signed-twice", "malformed", "the log's line is repeated", withLines(own))
	s.receipt("signed-again-wrongly", "malformed", "a second, wrong line by the log", withLines(vectorLog.Line(flipped(signature, 0))))
	s.receipt("unknown-line-repeated", "malformed", "an unknown line is repeated", withLines(other, crowd[0], other))
	s.receipt("signature-spare-bit", "malformed", "the log's line has a spare bit set", signedOnly(withSpareBit(own)))
	s.receipt("unknown-spare-bit", "malformed", "an unknown line has a spare bit set", withLines(withSpareBit(other)))
	s.receipt("unknown-only-id", "malformed", "an unknown line has a key ID and no signature", withLines(stranger.Line(nil)))
	s.receipt("unknown-no-base64", "malformed", "an unknown line has only a name", withLines("— name\n"))
	s.receipt("unknown-inner-padding", "malformed", "an unknown line has padding in its middle", withLines("— name AA==AAAAAAAA\n"))
	s.receipt("unknown-three-pads", "malformed", "an unknown line has three padding characters", withLines("— name AAAAAAAAA===\n"))
	s.receipt("unknown-two-spaces", "malformed", "two spaces follow a name", withLines("— name  AAAAAAAA\n"))
	s.receipt("unknown-hyphen", "malformed", "a hyphen in place of the em dash", withLines("- name AAAAAAAA\n"))
	s.receipt("empty-line-in-signatures", "malformed", "an empty line between two signatures", withLines("\n", other))
	s.receipt("only-unknown-signer", "bad-signature", "the log did not sign", signedOnly(other))
	s.receipt("other-key", "bad-signature", "another key under the log's name", signedOnly(impostor.Sign(body)))
	s.receipt("other-key-right-id", "bad-signature", "another key under the log's name and key ID", signedOnly(vectorLog.Line(impostor.Signature(body, 0))))
	s.receipt("right-key-other-name", "bad-signature", "the log's key ID and signature under another name", signedOnly(s.replace(own, "/a ", "/b ")))
	s.receipt("right-key-other-id", "bad-signature", "the log's name and signature under another key ID", signedOnly(impostor.Line(signature)))
	s.receipt("signature-changed", "bad-signature", "one bit of the signature", signedOnly(vectorLog.Line(flipped(signature, 40))))
	s.receipt("signature-short", "bad-signature", "63 bytes", signedOnly(vectorLog.Line(signature[:63])))
	s.receipt("signature-long", "bad-signature", "a valid signature and one byte more", signedOnly(vectorLog.Line(append(signature, 0))))
}

func (s *vectorSet) addSignerNames() {
	add := func(result string, cases [][3]string) {
		for _, c := range cases {
			s.receipt("name-"+c[0], result, "an unknown signer's name "+c[1], withLines("— "+c[2]+" AAAAAAAA\n"))
		}
	}
	add("ok", [][3]string{
		{"utf8-bounds", "has the first and last character of each UTF-8 length", "!\x7f\u0080\u07ff\u0800\uffff\U00010000\U0010ffff"},
		{"beside-surrogates", "has U+D7FF and U+E000", "\ud7ff\ue000"},
		{"replacement", "has a well-formed U+FFFD", "a\ufffd"},
		{"invisible", "has characters that look like spaces but are none", "a\u180e\u1fff\u200b\u2060\ufeff"},
		{"like-version", "ends as the file's first line does", "witness@v1"},
		{"long", "has 300 bytes", strings.Repeat("n", 300)},
	})
	add("malformed", [][3]string{
		{"empty", "is empty", ""},
		{"plus", "has a plus sign", "a+b"},
		{"tab", "has a tab", "a\tb"},
		{"nul", "has a zero byte", "a\x00b"},
		{"control", "has U+001F", "a\x1fb"},
		{"overlong-2", "has an overlong two-byte form", "\xc1\xbf"},
		{"overlong-3", "has an overlong three-byte form", "\xe0\x9f\xbf"},
		{"overlong-4", "has an overlong four-byte form", "\xf0\x8f\xbf\xbf"},
		{"first-surrogate", "has U+D800", "\xed\xa0\x80"},
		{"last-surrogate", "has U+DFFF", "\xed\xbf\xbf"},
		{"beyond-unicode", "has U+110000", "\xf4\x90\x80\x80"},
		{"lead-f8", "has the lead byte F8", "\xf8\x90\x80\x80"},
		{"lone-continuation", "has a continuation byte alone", "a\x80"},
		{"bad-continuation", "has ASCII inside a character", "\xe2\x82a"},
		{"cut-character", "ends inside a character", "a\xe2\x82"},
	})
	for _, space := range "\u0085\u00a0\u1680\u2000\u200a\u2028\u2029\u202f\u205f\u3000" {
		add("malformed", [][3]string{{fmt.Sprintf("space-%04x", space), fmt.Sprintf("has the space %U", space), "a" + string(space) + "b"}})
	}

	log, witness := forge.LogKey(strings.Repeat("ö", 126)+"@v1"), forge.WitnessKey(strings.Repeat("証", 85))
	s.under("long-names", "log "+log.String(), "witness w "+witness.String(), "quorum w")
	r := forge.Prove(forge.Statement(), 0, math.MaxUint64, log)
	r.Signatures = append(r.Signatures, witness.Line(witness.Signature(r.Body, math.MaxUint64)))
	s.receipt("longest-cosigned-message", "ok", "names of 255 bytes, and a size and time of 20 digits", r)
}

// addEd25519 covers the signatures on which Ed25519 libraries disagree.
func (s *vectorSet) addEd25519() {
	body := plainReceipt().Body
	neutral := littleEndian(big.NewInt(1))
	s.receipt("ed25519-own-nonce", "ok", "R is the base point: any nonce will do", signedOnly(vectorLog.Line(signWithNonce(vectorLog, body, 1, basePoint()))))
	s.receipt("ed25519-small-order-r", "bad-signature", "R is the neutral point", signedOnly(vectorLog.Line(signWithNonce(vectorLog, body, 0, neutral))))
	s.receipt("ed25519-non-canonical-r", "bad-signature", "R is the neutral point, spelled as y = p + 1",
		signedOnly(vectorLog.Line(signWithNonce(vectorLog, body, 0, littleEndian(new(big.Int).Add(fieldPrime(), big.NewInt(1)))))))

	// Adding the point of order 2 negates both coordinates.
	mixed := littleEndian(new(big.Int).Sub(fieldPrime(), fromLittleEndian(basePoint())))
	mixed[31] |= 0x80
	s.receipt("ed25519-mixed-order-r", "bad-signature", "only the equation with the cofactor holds", signedOnly(vectorLog.Line(signWithNonce(vectorLog, body, 1, mixed))))

	signature := vectorLog.Signature(body, 0)
	copy(signature[32:], littleEndian(new(big.Int).Add(fromLittleEndian(signature[32:]), groupOrder())))
	s.receipt("ed25519-non-canonical-s", "bad-signature", "the group's order is added to S", signedOnly(vectorLog.Line(signature)))

	s.underOneWitness()
	w := witnessKeys(1)[0]
	cosignature := slices.Concat(make([]byte, 8), signWithNonce(w, forge.Cosigned(body, 0), 0, neutral))
	s.receipt("ed25519-small-order-cosignature", "bad-cosignature", "R is the neutral point", withLines(w.Line(cosignature)))
}

// signWithNonce is RFC 8032's signing, with the nonce and the bytes of R given.
func signWithNonce(key forge.Key, message string, nonce int64, r []byte) []byte {
	secret, public := sha512.Sum512(key.Private.Seed()), key.Public()
	secret[0] &= 248
	secret[31] = secret[31]&127 | 64
	challenge := sha512.Sum512(slices.Concat(r, public[:], []byte(message)))
	s := new(big.Int).Mul(fromLittleEndian(challenge[:]), fromLittleEndian(secret[:32]))
	return slices.Concat(r, littleEndian(s.Mod(s.Add(s, big.NewInt(nonce)), groupOrder())))
}

func basePoint() []byte { return append([]byte{0x58}, bytes.Repeat([]byte{0x66}, 31)...) }

func fieldPrime() *big.Int {
	return new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))
}

func groupOrder() *big.Int {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	return order
}

func littleEndian(n *big.Int) []byte {
	data := n.FillBytes(make([]byte, 32))
	slices.Reverse(data)
	return data
}

func fromLittleEndian(data []byte) *big.Int {
	data = bytes.Clone(data)
	slices.Reverse(data)
	return new(big.Int).SetBytes(data)
}

func (s *vectorSet) addStandings() {
	s.underSuccession()
	s.receipt("retired-last-entry", "ok", "entry 5 of a log that was retired with 6, under a later checkpoint", plainReceipt())
	s.receipt("retired-next-entry", "retired-log", "entry 6 of a log that was retired with 6", forge.Prove(forge.Statement(), 6, 13, vectorLog))
	s.receipt("retired-above-32-bits", "retired-log", "entry 2^32 of a log that was retired with 6", forge.Prove(forge.Statement(), 1<<32, 1<<33, vectorLog))
	s.receipt("successor", "ok", "entry 6 of the active log", forge.Prove(forge.Statement(), 6, 13, secondLog))
	s.receipt("distrusted", "distrusted-log", "a faultless receipt by a distrusted key", forge.Prove(forge.Statement(), 5, 13, stolenLog))
	s.receipt("also-signed-by-distrusted", "ok", "another log's line is skipped", plainReceipt(stolenLog))
	s.receipt("signed-by-other-listed-log", "bad-signature", "a log cannot sign for another origin", signedOnly(secondLog.Sign(plainReceipt().Body)))
	s.under("retired-empty", "retired "+vectorLog.String()+" 0")
	s.receipt("retired-with-no-entry", "retired-log", "entry 0 of a log that was retired with none", forge.Prove(forge.Statement(), 0, 1, vectorLog))
}

func (s *vectorSet) addCosignatures() {
	s.underOneWitness()
	w, body := witnessKeys(1)[0], plainReceipt().Body
	line, signature := w.Sign(body), w.Signature(body, forge.Time)
	s.receipt("cosigned", "ok", "the one witness cosigned", plainReceipt(w))
	s.receipt("cosigned-first", "ok", "the witness's line precedes the log's", signedOnly(line, vectorLog.Sign(body)))
	for _, time := range []uint64{0, 1 << 32, math.MaxUint64} {
		s.receipt(fmt.Sprint("cosigned-at-", time), "ok", "a witness's time is not judged", withLines(w.Line(w.Signature(body, time))))
	}
	s.receipt("not-cosigned", "no-quorum", "the witness is absent", plainReceipt())
	s.receipt("cosigned-by-stranger", "no-quorum", "only an unknown witness cosigned", plainReceipt(stranger))
	s.receipt("cosigned-by-namesake", "no-quorum", "another key under the witness's name", plainReceipt(stranger.Named(w.Name)))
	s.receipt("cosigned-as-a-log", "no-quorum", "the witness's key made a plain signature", plainReceipt(forge.LogKey(w.Name)))
	s.receipt("cosigned-only", "bad-signature", "the witness cosigned, but the log did not sign", signedOnly(line))
	s.receipt("cosigned-twice", "malformed", "two valid lines by the witness, with different times", withLines(line, w.Line(w.Signature(body, 1))))
	for _, c := range []struct {
		name, reason string
		value        []byte
	}{
		{"changed", "one bit of the signature", flipped(signature, 40)},
		{"time-changed", "one bit of the time", flipped(signature, 7)},
		{"no-time", "the time is left out", signature[8:]},
		{"long", "a valid cosignature and one byte more", append(bytes.Clone(signature), 0)},
		{"no-header", "the bare checkpoint is signed", append(binary.BigEndian.AppendUint64(nil, forge.Time), ed25519.Sign(w.Private, []byte(body))...)},
		{"other-checkpoint", "another size is cosigned", w.Signature(s.replace(body, "\n13\n", "\n14\n"), forge.Time)},
	} {
		s.receipt("cosignature-"+c.name, "bad-cosignature", c.reason, withLines(w.Line(c.value)))
	}

	s.under("plain-witness-key", "log "+vectorLog.String(), "witness w0 "+forge.LogKey(w.Name).String(), "quorum w0")
	s.receipt("plain-key-cosigned", "ok", "a witness that is listed with a key of type 1 cosigns as type 4", plainReceipt(w))

	s.underWitnesses("quorum-none", 1, "quorum none")
	s.receipt("quorum-none", "ok", "no cosignature is demanded", plainReceipt())
	s.receipt("needless-cosignature-changed", "bad-cosignature", "a listed witness's line must verify even if it is not needed", withLines(w.Line(flipped(signature, 40))))
}

func (s *vectorSet) addQuorums() {
	var keys []forge.Key
	cosigned := func(shape, result string, who ...int) {
		name, cosigners := "quorum-"+shape, []forge.Key(nil)
		for _, i := range who {
			name, cosigners = fmt.Sprint(name, "-w", i), append(cosigners, keys[i])
		}
		s.receipt(name, result, fmt.Sprintf("cosigned by the witnesses %v", who), plainReceipt(cosigners...))
	}

	keys = s.underWitnesses("two-of-three", 4, "group g 2 w0 w1 w2", "quorum g")
	cosigned("two-of-three", "ok", 0, 1)
	cosigned("two-of-three", "ok", 2, 0)
	cosigned("two-of-three", "ok", 0, 1, 2)
	cosigned("two-of-three", "no-quorum", 1)
	cosigned("two-of-three", "no-quorum", 1, 3)
	s.receipt("quorum-one-key-two-names", "no-quorum", "one witness cosigned under two names", plainReceipt(keys[0], keys[0].Named(keys[1].Name)))

	keys = s.underWitnesses("nested", 6, "group x 2 w0 w1 w2", "group y any w3 w4", "group both all x y", "group top any both w5", "quorum top")
	cosigned("nested", "ok", 0, 2, 4)
	cosigned("nested", "ok", 5)
	cosigned("nested", "no-quorum", 0, 1, 2)
	cosigned("nested", "no-quorum", 0, 3, 4)

	keys = s.underWitnesses("inner-group", 2, "group inner any w0", "group outer any inner w1", "quorum inner")
	cosigned("inner-group", "ok", 0)
	cosigned("inner-group", "no-quorum", 1)

	chain := []string{"group g0 all w0"}
	for i := 1; i < 32; i++ {
		chain = append(chain, fmt.Sprintf("group g%d all g%d w%d", i, i-1, i))
	}
	keys = s.underWitnesses("deepest", 32, append(chain, "quorum g31")...)
	s.receipt("quorum-deepest", "ok", "32 witnesses in 32 nested groups all cosigned", plainReceipt(keys...))
	s.receipt("quorum-deepest-without-first", "no-quorum", "the innermost witness is absent", plainReceipt(keys[1:]...))
	s.receipt("quorum-deepest-without-last", "no-quorum", "the outermost witness is absent", plainReceipt(keys[:31]...))
}

package receipt_test

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/ledger/receipt"
)

var vectorLog = forge.LogKey("log.example/a")

// plainReceipt is the good receipt that most vectors change in one place.
func plainReceipt(cosigners ...forge.Key) forge.Receipt {
	return forge.Prove(forge.Statement(), 5, 13, slices.Concat([]forge.Key{vectorLog}, cosigners)...)
}

func withLines(lines ...string) forge.Receipt {
	r := plainReceipt()
	r.Signatures = append(r.Signatures, lines...)
	return r
}

// withSpareBit respells padded base64 so that it decodes to the same bytes.
func withSpareBit(encoded string) string {
	last := strings.LastIndexFunc(encoded, func(r rune) bool { return r != '=' && r != '\n' })
	return encoded[:last] + string(encoded[last]+1) + encoded[last+1:]
}

// paddedTo adds an unknown signer's line that brings a file to the given size.
func paddedTo(size int, file string) string {
	room := size - len(file) - len("— pad \n")
	return file + "— pad" + strings.Repeat("d", room%4) + " " + strings.Repeat("A", room-room%4) + "\n"
}

func (s *vectorSet) addFraming() {
	good := plainReceipt()
	text, extra, hash := good.String(), forge.Base64([]byte(good.Statement)), forge.Base64(good.Proof[0][:])
	s.receipt("plain", "ok", "entry 5 of 13, signed by the log", good)
	s.receipt("largest-file", "ok", "131,072 bytes, nearly all on one line", paddedTo(receipt.MaxSize, text))
	s.receipt("file-too-large", "too-large", "131,073 bytes", paddedTo(receipt.MaxSize+1, text))

	padded := forge.Prove(forge.Statement("x-pad 12"), 5, 13, vectorLog)
	paddedExtra := forge.Base64([]byte(padded.Statement))
	for _, c := range [][3]string{
		{"empty", "no bytes", ""},
		{"bom", "a byte order mark comes first", "\ufeff" + text},
		{"crlf", "lines end in CRLF", strings.ReplaceAll(text, "\n", "\r\n")},
		{"no-last-lf", "the last line is not ended", strings.TrimSuffix(text, "\n")},
		{"empty-last-line", "an empty line follows", text + "\n"},
		{"nul-last", "a zero byte follows", text + "\x00"},
		{"version-2", "another version of tlog-proof", s.replace(text, "@v1", "@v2")},
		{"space-after-version", "a space ends the first line", s.replace(text, "@v1", "@v1 ")},
		{"no-extra", "no statement line", s.replace(text, "extra "+extra+"\n", "")},
		{"empty-extra", "an empty statement, which is in the log", forge.Prove("", 5, 13, vectorLog).String()},
		{"two-extras", "two statement lines", s.replace(text, "index", "extra "+extra+"\nindex")},
		{"extra-unpadded", "base64 without its padding", s.replace(padded, paddedExtra, strings.TrimRight(paddedExtra, "="))},
		{"extra-overpadded", "base64 with four more padding characters", s.replace(padded, paddedExtra, paddedExtra+"====")},
		{"extra-spare-bit", "base64 with a spare bit set", s.replace(padded, paddedExtra, withSpareBit(paddedExtra))},
		{"no-index", "no index line", s.replace(text, "index 5\n", "")},
		{"index-empty", "an index without digits", s.replace(text, "index 5", "index ")},
		{"index-leading-zero", "index 05", s.replace(text, "index 5", "index 05")},
		{"index-plus", "index +5", s.replace(text, "index 5", "index +5")},
		{"index-wraps", "an index of 2^64 + 5", s.replace(text, "index 5", "index 18446744073709551621")},
		{"index-wraps-on-adding", "an index of 2^64 for entry 0", s.replace(forge.Prove(good.Statement, 0, 2, vectorLog), "index 0", "index 18446744073709551616")},
		{"hash-short", "a hash of 31 bytes", s.replace(text, hash, forge.Base64(good.Proof[0][:31]))},
		{"hash-long", "a hash of 33 bytes", s.replace(text, hash, forge.Base64(append(good.Proof[0][:], 0)))},
		{"hash-spare-bit", "a hash with a spare bit set", s.replace(text, hash, withSpareBit(hash))},
		{"hash-url-alphabet", "a hash with a character of URL-safe base64", s.replace(text, hash, "_"+hash[1:])},
		{"no-empty-line", "the checkpoint follows the hashes at once", s.replace(text, "\n\n", "\n")},
		{"two-empty-lines", "two empty lines precede the checkpoint", s.replace(text, "\n\n", "\n\n\n")},
		{"no-checkpoint", "the file ends after the proof", s.replace(text, good.Checkpoint.String(), "")},
		{"consistency-file", "a file of the other kind", forge.Tree{}.Extend(0, 13, vectorLog).String()},
	} {
		s.receipt(c[0], "malformed", c[1], c[2])
	}
}

func (s *vectorSet) addInclusion() {
	for _, c := range [][2]uint64{
		{0, 1}, {0, 2}, {1, 2}, {2, 3}, {7, 8}, {8, 9}, {0, 13}, {12, 13}, {777_777, 1_000_000},
		{1<<32 - 1, 1 << 32}, {1 << 32, 1<<32 + 1}, {1 << 63, 1<<63 + 1}, {0, math.MaxUint64}, {math.MaxUint64 - 1, math.MaxUint64},
	} {
		s.receipt(fmt.Sprintf("entry-%d-of-%d", c[0], c[1]), "ok", "a boundary of the tree's shape or of an integer type", forge.Prove(forge.Statement(), c[0], c[1], vectorLog))
	}
	change := func(name, reason string, r forge.Receipt, edit func(*forge.Receipt)) {
		edit(&r)
		s.receipt(name, "bad-proof", reason, r)
	}
	alone := forge.Prove(forge.Statement(), 0, 1, vectorLog)
	change("statement-changed", "a valid statement, but not the one in the log", plainReceipt(), func(r *forge.Receipt) { r.Statement = forge.Statement("round 3") })
	change("index-changed", "the neighbour's index", plainReceipt(), func(r *forge.Receipt) { r.Index = 4 })
	change("index-above-32-bits", "the index is 2^32 too high", plainReceipt(), func(r *forge.Receipt) { r.Index += 1 << 32 })
	change("index-at-size", "entry 1 of 1, where no hash depends on the index", alone, func(r *forge.Receipt) { r.Index = 1 })
	change("size-0", "an empty log whose root is the leaf's hash", alone, func(r *forge.Receipt) { r.Checkpoint = forge.Sign(s.replace(r.Body, "\n1\n", "\n0\n"), vectorLog) })
	change("size-needs-more-hashes", "the hashes give the root, but a tree of that size is deeper", alone, func(r *forge.Receipt) { r.Checkpoint = forge.Sign(s.replace(r.Body, "\n1\n", "\n2\n"), vectorLog) })
	change("hash-changed", "one bit of the last hash", plainReceipt(), func(r *forge.Receipt) { r.Proof[3][31] ^= 1 })
	change("hashes-reversed", "the hashes run from the root down", plainReceipt(), func(r *forge.Receipt) { slices.Reverse(r.Proof) })
	change("hash-missing", "one hash too few", plainReceipt(), func(r *forge.Receipt) { r.Proof = r.Proof[:3] })
	change("hash-added", "one hash too many", plainReceipt(), func(r *forge.Receipt) { r.Proof = append(r.Proof, r.Proof[0]) })
	change("hashes-65", "more hashes than any tree has levels", plainReceipt(), func(r *forge.Receipt) { r.Proof = append(r.Proof, make([]forge.Hash, 61)...) })
	change("root-last-byte", "a signed root that differs only in its last byte", plainReceipt(), func(r *forge.Receipt) {
		root := forge.Tree{5: r.Statement}.Root(13)
		root[31] ^= 1
		r.Checkpoint = forge.Sign(fmt.Sprintf("%s\n13\n%s\n", vectorLog.Name, forge.Base64(root[:])), vectorLog)
	})
}

func (s *vectorSet) addCheckpoints() {
	good := plainReceipt()
	root := strings.Split(good.Body, "\n")[2]
	for _, c := range [][5]string{
		{"checkpoint-extension", "malformed", "a fourth line", root, root + "\nmore"},
		{"checkpoint-empty-line", "malformed", "an empty fourth line", root, root + "\n"},
		{"checkpoint-no-root", "malformed", "two lines", root + "\n", ""},
		{"size-leading-zero", "malformed", "size 013", "\n13\n", "\n013\n"},
		{"size-negative", "malformed", "size -13", "\n13\n", "\n-13\n"},
		{"size-wraps", "malformed", "a size of 2^64 + 13", "\n13\n", "\n18446744073709551629\n"},
		{"root-short", "malformed", "a root of 30 bytes", root, root[:40]},
		{"root-long", "malformed", "a root of 33 bytes", root, root[:43] + "A"},
		{"root-spare-bit", "malformed", "a root with a spare bit set", root, withSpareBit(root)},
		{"origin-other", "unknown-log", "another origin", "/a\n", "/b\n"},
		{"origin-longer", "unknown-log", "an origin that begins with the right one", "/a\n", "/ab\n"},
		{"origin-shorter", "unknown-log", "an origin that the right one begins with", "/a\n", "/\n"},
		{"origin-upper-case", "unknown-log", "the origin in another letter case", "log.", "LOG."},
	} {
		r := good
		r.Checkpoint = forge.Sign(s.replace(good.Body, c[3], c[4]), vectorLog)
		s.receipt(c[0], c[1], "the log signed "+c[2], r)
	}
	s.receipt("size-changed", "bad-signature", "a size that the proof also fits, but that was not signed", s.replace(good, "\n13\n", "\n14\n"))
}

func (s *vectorSet) addConsistency() {
	tree, fork := forge.Tree{}, forge.Tree{2: "another entry"}
	at := func(size uint64) *forge.Head { return forge.NewHead(vectorLog.Name, size, tree.Root(size)) }
	for _, c := range [][2]uint64{
		{0, 0}, {0, 13}, {1, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 8}, {6, 7}, {6, 13}, {7, 8}, {8, 9}, {12, 13}, {13, 13}, {777_777, 1_000_000},
		{1<<32 - 1, 1<<32 + 1}, {1 << 63, math.MaxUint64}, {3, math.MaxUint64}, {math.MaxUint64 - 1, math.MaxUint64},
	} {
		s.consistency(fmt.Sprintf("from-%d-to-%d", c[0], c[1]), "ok", "a boundary of the tree's shape or of an integer type", at(c[0]), tree.Extend(c[0], c[1], vectorLog))
	}
	good := tree.Extend(6, 13, vectorLog)
	s.consistency("first", "ok", "nothing was followed before", nil, tree.Extend(0, 13, vectorLog))
	s.consistency("first-empty", "ok", "nothing was followed before, and the log is empty", nil, tree.Extend(0, 0, vectorLog))
	s.consistency("first-empty-with-root", "fork", "an empty log with the root of one entry", nil,
		forge.Consistency{Checkpoint: forge.Sign(s.replace(tree.Checkpoint(1, vectorLog).Body, "\n1\n", "\n0\n"), vectorLog)})
	s.consistency("first-not-from-0", "needs-consistency", "nothing was followed before, but it begins at 6", nil, good)
	s.consistency("from-earlier", "needs-consistency", "it begins at 6, not 7", at(7), good)
	s.consistency("from-later", "needs-consistency", "it begins at 6, not 5", at(5), good)
	s.consistency("from-0-again", "needs-consistency", "it begins at 0, which would prove nothing", at(6), fork.Extend(0, 13, vectorLog))
	s.consistency("old-line-wrong", "needs-consistency", "the right hashes under a wrong old size", at(6), s.replace(good, "old 6", "old 5"))
	s.consistency("shrinks", "stale", "the log is shorter than before", at(13), tree.Extend(13, 6, vectorLog))
	s.consistency("same-size-fork", "fork", "another root at the same size", at(13), fork.Extend(13, 13, vectorLog))
	s.consistency("longer-fork", "bad-proof", "a longer log with another past", at(6), fork.Extend(6, 13, vectorLog))
	s.consistency("longer-fork-from-4", "bad-proof", "a longer log with another past, where the proof omits the old root", at(4), fork.Extend(4, 13, vectorLog))

	change := func(name, reason string, old uint64, edit func([]forge.Hash) []forge.Hash) {
		c := tree.Extend(old, 13, vectorLog)
		c.Proof = edit(c.Proof)
		s.consistency(name, "bad-proof", reason, at(old), c)
	}
	oneMore := func(p []forge.Hash) []forge.Hash { return append(p, forge.Hash{}) }
	change("hash-changed", "one bit of a hash that only the new root depends on", 6, func(p []forge.Hash) []forge.Hash { p[len(p)-1][0] ^= 1; return p })
	change("hash-missing", "one hash too few", 6, func(p []forge.Hash) []forge.Hash { return p[:len(p)-1] })
	change("hash-added", "one hash too many", 6, oneMore)
	change("no-hashes", "no proof at all", 6, func([]forge.Hash) []forge.Hash { return nil })
	change("hash-from-0", "a hash, where none is needed", 0, oneMore)
	change("hash-at-same-size", "a hash, where none is needed", 13, oneMore)
	change("old-root-given", "the old root, which a proof from a power of two omits", 4, func(p []forge.Hash) []forge.Hash { return slices.Insert(p, 0, tree.Root(4)) })

	text, hash := good.String(), forge.Base64(good.Proof[0][:])
	for _, c := range [][3]string{
		{"empty", "no bytes", ""},
		{"no-type-line", "a bare add-checkpoint body", s.replace(text, "sequester/consistency/v1\n", "")},
		{"version-2", "another version", s.replace(text, "/v1", "/v2")},
		{"crlf", "lines end in CRLF", strings.ReplaceAll(text, "\n", "\r\n")},
		{"old-leading-zero", "old 06", s.replace(text, "old 6", "old 06")},
		{"old-wraps", "an old size of 2^64 + 6", s.replace(text, "old 6", "old 18446744073709551622")},
		{"hash-spare-bit", "a hash with a spare bit set", s.replace(text, hash, withSpareBit(hash))},
		{"no-last-lf", "the last line is not ended", strings.TrimSuffix(text, "\n")},
		{"receipt", "a file of the other kind", plainReceipt().String()},
	} {
		s.consistency(c[0], "malformed", c[1], at(6), c[2])
	}
	s.consistency("largest-file", "ok", "131,072 bytes", at(6), paddedTo(receipt.MaxSize, text))
	s.consistency("file-too-large", "too-large", "131,073 bytes", at(6), paddedTo(receipt.MaxSize+1, text))
	s.consistency("other-key", "bad-signature", "another key under the log's name", at(6), tree.Extend(6, 13, secondLog.Named(vectorLog.Name)))
	s.consistency("unknown-log", "unknown-log", "a log that is not listed", at(6), tree.Extend(6, 13, secondLog))

	s.underSuccession()
	s.consistency("later-log", "needs-consistency", "no proof leads from one log to another", at(6), tree.Extend(6, 13, secondLog))
	s.consistency("earlier-log", "stale", "no proof leads from one log to another", forge.NewHead(secondLog.Name, 6, tree.Root(6)), good)
	s.consistency("retired-log", "ok", "retiring a key limits entries, not checkpoints", at(6), good)
	s.consistency("distrusted-log", "distrusted-log", "the key is distrusted", nil, tree.Extend(0, 13, stolenLog))

	s.underOneWitness()
	w := witnessKeys(1)[0]
	s.consistency("cosigned", "ok", "the quorum is met", at(6), tree.Extend(6, 13, vectorLog, w))
	s.consistency("not-cosigned", "no-quorum", "the witness is absent", at(6), good)
	s.consistency("old-cosignature", "bad-cosignature", "the witness cosigned the old checkpoint", at(6), text+tree.Checkpoint(6, vectorLog, w).Signatures[1])
}

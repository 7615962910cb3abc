// Package receipt verifies Sequester's receipts offline, with one public key.
//
// A receipt shows that the holder of that key put a statement about a review
// into its log. It does not show that the statement is about the commit in
// front of you, that it authorizes anything, or that nothing later in the log
// supersedes it. After [Verify], compare the fields of the [Statement] with
// what you are about to trust.
//
// # Receipt
//
// A receipt is a transparency log proof (https://c2sp.org/tlog-proof) of at
// most [MaxSize] bytes:
//
//	c2sp.org/tlog-proof@v1
//	extra <base64 of the statement>
//	index <position of the statement in the log>
//	<base64 of each hash of the inclusion proof, one per line, leaf first>
//
//	<origin, which is the name of the key>
//	<number of entries in the log>
//	<base64 of the root hash>
//
//	— <origin> <base64 of the key ID and the signature>
//
// The statement is the leaf that the proof covers, hashed as in RFC 6962. The
// last five lines are a checkpoint (https://c2sp.org/tlog-checkpoint). Witnesses
// may add signature lines. Those of unknown keys must be well formed and are
// otherwise skipped; a wrong one by a known witness fails the receipt.
// Nothing else can vary: lines end in one LF, base64 is standard and padded
// with its spare bits zero, numbers have no sign or leading zero, the checkpoint
// has no extension lines, and the log signs once.
//
// # Statement
//
// A statement is at most [MaxStatementSize] bytes of ASCII, in this order:
//
//	sequester/verdict/v1
//	repo <sha256>
//	commit <object id>
//	tree <object id>
//	base <object id, or none>
//	content <sha256>
//	packet <sha256>
//	policy <sha256>
//	evidence <sha256>
//	artifact <sha256, or none>
//	attempt <number>
//	round <number>
//	basis <model, panel, owner or none>
//	verdict <approve, revise, reject, incomplete or checked>
//	authorizes <yes or no>
//	time <seconds since 1970>
//
// Digests are lower-case hex. The object ids all have 40 digits or all have 64.
// Attempt and round are below 2^31, and the time lies in the years 1970 to 9999.
//
// Lines of the form "x-name value" may follow, in strictly rising order of
// name. A name is made of a-z, 0-9 and "-"; a value is printable and has no
// space at either end. Verifiers ignore these lines, so they never narrow what
// a statement authorizes.
//
// A statement that no review can produce is invalid, even if it is signed:
//
//   - Only an approve authorizes, unless the basis is owner.
//   - Only a statement that authorizes names an artifact.
//   - Approve and reject count an attempt and a round; checked counts neither.
//   - Except in an incomplete, attempt and round are both 0 or both above 0.
//     They are 0 if the basis is none, and above 0 if it is model or panel.
//
// # Trust file
//
// Where one key is not enough, [ParseTrust] reads a transparency log policy
// (https://c2sp.org/tlog-policy) with two more kinds of line:
//
//	log <key> [url]                  or the key alone
//	retired <key> <size> [url]       only its entries below that size count
//	distrusted <key> [url]           nothing that it signed counts
//	witness <name> <key> [url]
//	group <name> <all, any or a number> <name>...
//	quorum <name, or none>           may be left out if there is no witness
//
// # Consistency file
//
// [Trust.Follow] moves from one checkpoint to a later one by this file, which is
// encoded as strictly as a receipt:
//
//	sequester/consistency/v1
//	old <size of the earlier checkpoint>
//	<base64 of each hash of the RFC 6962 consistency proof, one per line>
//
//	<the later checkpoint>
package receipt

package ledger

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	tlogproof "github.com/transparency-dev/formats/proof"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sequester/sequester/ledger/receipt"
)

func TestOnlyAVerdictGivesAReceiptThatVerifies(t *testing.T) {
	t.Parallel()
	digest, id := strings.Repeat("d", 64), strings.Repeat("1", 40)
	statement, err := receipt.Statement{
		Repo: digest, Commit: id, Tree: id, Content: digest, Packet: digest, Policy: digest, Evidence: digest,
		Basis: receipt.BasisNone, Verdict: receipt.Checked, Time: time.Unix(1800000000, 0),
	}.Marshal()
	must(t, err)
	l := mustOpen(t, newFolder(t))
	_, err = l.Append(Batch{Entries: [][]byte{append(entry(0), statement...), statement, entry(2)}})
	must(t, err)

	data, err := l.Receipt(1)
	must(t, err)
	r, err := receipt.Verify(data, l.Key())
	must(t, err)
	if r.Index != 1 || r.TreeSize != 3 || r.Statement.Commit != id || !strings.HasPrefix(l.Key(), r.Origin+"+") {
		t.Errorf("got %+v", r)
	}
	data, err = l.Receipt(0)
	must(t, err)
	if _, err := receipt.Verify(data, l.Key()); !errors.Is(err, receipt.ErrNotVerified) {
		t.Errorf("an entry that only contains a statement gave %v", err)
	}
	if _, err := l.Receipt(3); err == nil {
		t.Error("an entry that does not exist has a receipt")
	}
	advance(t, l, 1) // asking for it did not stop the ledger
}

// The checker is transparency-dev's, which shares no Merkle code with the ledger. The
// sizes lie around the edges of the first three levels of tiles.
func TestProofsSatisfyAnotherImplementation(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	for _, size := range []uint64{1, 2, 3, 7, 255, 256, 257, 700, 65536, 65536 + 300} {
		l := mustOpen(t, dir)
		var b Batch
		for n := l.Size(); n < size; n++ {
			b.Entries = append(b.Entries, entry(n))
		}
		_, err := l.Append(b)
		must(t, err)
		verifier, err := note.NewVerifier(l.Key())
		must(t, err)
		for _, index := range []uint64{0, size / 3, size / 2, size - 1} {
			data, err := l.Receipt(index)
			must(t, err)
			var p tlogproof.TLogProof
			must(t, p.Unmarshal(data))
			checkpoint, err := note.Open(p.Checkpoint, note.VerifierList(verifier))
			must(t, err)
			root, err := tlog.ParseHash(strings.Split(checkpoint.Text, "\n")[2])
			must(t, err)
			var path [][]byte
			for _, hash := range p.Hashes {
				path = append(path, hash[:])
			}
			err = proof.VerifyInclusion(rfc6962.DefaultHasher, index, size, rfc6962.DefaultHasher.HashLeaf(entry(index)), path, root[:])
			if err != nil || !bytes.Equal(p.ExtraData, entry(index)) {
				t.Errorf("entry %d of %d: %v, %q", index, size, err, p.ExtraData)
			}
		}
		must(t, l.Close())
	}
}

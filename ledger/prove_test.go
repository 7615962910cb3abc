package ledger

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

func TestEveryProofAndOldCheckpointMatchesTheReference(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	for _, size := range []uint64{15, 16, 17, 4096, 4096 + 273} {
		l := mustOpen(t, dir)
		grow(t, l, size)
		must(t, l.Close())
	}
	l := mustOpen(t, dir)
	tree := referenceTree(allEntries(t, l))
	trust, err := receipt.ParseTrust(l.Key())
	must(t, err)
	same := func(ours [32]byte, theirs []byte) bool { return bytes.Equal(ours[:], theirs) }
	check := func(old, size uint64) {
		want, wantErr := tree.ConsistencyProof(old, size)
		got, err := l.Consistency(old, size)
		if must(t, errors.Join(err, wantErr)); !slices.EqualFunc(got, want, same) {
			t.Fatalf("the consistency proof from %d to %d differs", old, size)
		}
		if old == size {
			signed, err := l.Checkpoint(size)
			must(t, err)
			if c, err := trust.OpenCheckpoint(signed); err != nil || c.Size != size || !same(c.Root, tree.HashAt(size)) {
				t.Fatalf("the checkpoint of %d is %q: %v", size, signed, err)
			}
			return
		}
		want, wantErr = tree.InclusionProof(old, size)
		got, err = l.Inclusion(old, size)
		if must(t, errors.Join(err, wantErr)); !slices.EqualFunc(got, want, same) {
			t.Fatalf("the inclusion proof of %d in %d differs", old, size)
		}
	}
	for size := range uint64(40) {
		for old := range size + 1 {
			check(old, size)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		size := 1 + random.Uint64N(l.Size())
		check(random.Uint64N(size), size)
		check(size, size)
		check(size, l.Size())
	}
}

func TestAskingBeyondTheLogIsAnErrorThatStopsNothing(t *testing.T) {
	l := mustOpen(t, newFolder(t))
	grow(t, l, 300)
	for _, c := range [][2]uint64{{0, 301}, {7, 6}, {1 << 63, 1<<64 - 1}} {
		_, inclusionErr := l.Inclusion(c[0], c[1])
		if _, err := l.Consistency(c[0], c[1]); err == nil || inclusionErr == nil {
			t.Errorf("%d gave %v and %v", c, inclusionErr, err)
		}
	}
	if _, err := l.Inclusion(6, 6); err == nil {
		t.Error("a tree of 6 has an entry 6")
	}
	if _, err := l.Checkpoint(301); err == nil {
		t.Error("a checkpoint was signed beyond the log")
	}
	for _, path := range []string{"", "witnessed", "signing.key", "../head", "tile/0/001", "tile/0/001.p/45", "tile/entries/001",
		"tile/entries/002.p/1", "tile/1/000.p/2", "tile/2/000.p/1", "tile/7/000.p/1", "tile/0/x036/x028/x797/x018/x963/966"} {
		if data, err := l.ReadFile(t.Context(), path); data != nil || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q gave %d bytes and %v", path, len(data), err)
		}
	}
	grow(t, l, 301)
}

func TestTilesAndBundlesOfEveryWidthMatchTheReference(t *testing.T) {
	t.Parallel()
	l := mustOpen(t, newFolder(t))
	grow(t, l, 65536+300)
	entries := allEntries(t, l)
	for _, c := range [][3]int{{-1, 0, 1}, {-1, 3, 256}, {-1, 3, 17}, {-1, 257, 44}, {0, 0, 256}, {0, 5, 255}, {0, 257, 44},
		{0, 257, 16}, {1, 0, 256}, {1, 0, 33}, {1, 1, 1}, {2, 0, 1}} {
		tile := tiles.Tile{Level: c[0], Index: uint64(c[1]), Width: c[2]}
		var want []byte
		for i := c[1] * 256; i < c[1]*256+tile.Width; i++ {
			if tile.Level < 0 {
				want = append(binary.BigEndian.AppendUint16(want, uint16(len(entries[i]))), entries[i]...)
			} else {
				want = append(want, referenceTree(entries[i<<(8*tile.Level):(i+1)<<(8*tile.Level)]).Hash()...)
			}
		}
		if got, err := l.ReadFile(t.Context(), tile.Path()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has %d bytes that differ from the %d wanted: %v", tile.Path(), len(got), len(want), err)
		}
	}
}

func TestTheLogIsServedDuringASyncWithoutWhatIsBeingSynced(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	var hold atomic.Bool
	syncing, release := make(chan struct{}), make(chan struct{})
	l, err := openOn(t, dir, watched(vfs.Default, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData && hold.Swap(false) {
			close(syncing)
			<-release
		}
		return nil
	}))
	must(t, err)
	defer l.Close()
	grow(t, l, 255)
	hold.Store(true)
	appended := make(chan error)
	go func() {
		_, err := l.Append(step(255))
		appended <- err
	}()
	<-syncing

	served := 0
	for _, err := range readerOf(t, l).Entries(t.Context(), 0) {
		if err == nil {
			served++
		}
	}
	_, tileErr := l.ReadFile(t.Context(), "tile/0/000")
	_, receiptErr := l.Receipt(254)
	size, sizeErr := ReadSize(string(dir))
	close(release)
	must(t, errors.Join(<-appended, receiptErr, sizeErr))
	if served != 255 || size != 255 || !errors.Is(tileErr, fs.ErrNotExist) {
		t.Errorf("during the sync: %d entries served, size %d, and the next tile gave %v", served, size, tileErr)
	}
}

func TestReadSizeBesideABusyOwner(t *testing.T) {
	t.Parallel()
	dir := newFolder(t)
	if _, err := ReadSize(string(dir)); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("before first use: %v", err)
	}
	l := mustOpen(t, dir)
	go func() {
		for n, err := uint64(0), error(nil); err == nil; n++ {
			_, err = l.Append(step(n))
		}
	}()
	for before := uint64(0); before < 100; before = l.Size() {
		if size, err := ReadSize(string(dir)); err != nil || size < before || size > l.Size()+1 {
			t.Fatalf("got %d and %v, between the sizes %d and %d", size, err, before, l.Size())
		}
	}
}

func TestSignDSSESignsThePreAuthenticationEncoding(t *testing.T) {
	l := mustOpen(t, newFolder(t))
	raw, err := base64.StdEncoding.DecodeString(strings.SplitN(l.Key(), "+", 3)[2])
	must(t, err)
	signature, err := l.SignDSSE("application/é", []byte("a b\n\xff"))
	if err != nil || !ed25519.Verify(raw[1:], []byte("DSSEv1 14 application/é 5 a b\n\xff"), signature) {
		t.Errorf("the signature does not verify: %v", err)
	}
}

func TestSecretsDifferByPurposeAndKeyAndSurviveABackup(t *testing.T) {
	l := mustOpen(t, newFolder(t))
	secret := l.Secret("a")
	if len(secret) != 32 || bytes.Equal(secret, l.Secret("b")) || bytes.Equal(secret, mustOpen(t, newFolder(t)).Secret("a")) {
		t.Errorf("the secret %x is not unique", secret)
	}
	if !bytes.Equal(secret, mustOpen(t, backupOf(t, l)).Secret("a")) {
		t.Error("a backup has another secret")
	}
}

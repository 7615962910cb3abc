package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/tiles"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFolder(t testing.TB) folder { return folder(filepath.Join(t.TempDir(), "ledger")) }

func mustOpen(t testing.TB, dir folder) *Ledger {
	t.Helper()
	l, err := Open(t.Context(), Options{Dir: string(dir), NoWait: true})
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func entry(n uint64) []byte { return fmt.Appendf(nil, "sequester/test/v1\nnumber %d\n", n) }

// step is the nth batch of a ledger with one writer. Its parts can be checked
// against each other, which shows whether it was applied as a whole.
func step(n uint64) Batch {
	return Batch{
		Entries: [][]byte{entry(n)},
		Set:     []Value{{"count", fmt.Append(nil, n+1)}, {fmt.Sprint("seen/", n), []byte("yes")}},
		Claim:   []string{fmt.Sprint("step/", n)},
	}
}

func advance(t testing.TB, l *Ledger, steps int) {
	t.Helper()
	for range steps {
		_, err := l.Append(step(l.Size()))
		must(t, err)
	}
}

// run does what one command does.
func run(t testing.TB, dir folder, steps int) {
	t.Helper()
	l := mustOpen(t, dir)
	advance(t, l, steps)
	must(t, l.Close())
}

// readSteps reads back all that the steps wrote. Wrong data fails the test; an
// error that the ledger reports is returned.
func readSteps(t testing.TB, l *Ledger) error {
	t.Helper()
	var n uint64
	for e, err := range l.Entries(0) {
		if err != nil {
			return err
		}
		seen, err := l.Get(fmt.Sprint("seen/", n))
		if err != nil {
			return err
		}
		if e.Index != n || string(e.Data) != string(entry(n)) || string(seen) != "yes" {
			t.Fatalf("step %d reads as entry %d %q with value %q", n, e.Index, e.Data, seen)
		}
		n++
	}
	count, err := l.Get("count")
	if err != nil {
		return err
	}
	if n != l.Size() || n > 0 && string(count) != strconv.FormatUint(n, 10) {
		t.Fatalf("read %d entries and the count %q from a ledger of size %d", n, count, l.Size())
	}
	return nil
}

// wantRefusal wants err to say each of phrases, in its message or its hints.
func wantRefusal(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if strings.Contains(fmt.Sprint(err), "detail carrier") {
		t.Errorf("the error shows Pebble's placeholder: %v", err)
	}
	hints := problem.Hints(err)
	if len(hints) == 0 {
		t.Fatalf("got %v, want a refusal with a cure", err)
	}
	for _, phrase := range phrases {
		if said := err.Error() + "\n" + strings.Join(hints, "\n"); !strings.Contains(said, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, said)
		}
	}
}

// wantBlocked wants Open to refuse dir again and again, and to change no file.
func wantBlocked(t testing.TB, dir folder, phrases ...string) {
	t.Helper()
	before := snapshot(t, dir)
	for range 2 {
		l, err := Open(t.Context(), Options{Dir: string(dir), NoWait: true})
		if err == nil {
			l.Close()
		}
		wantRefusal(t, err, phrases...)
	}
	if !maps.Equal(before, snapshot(t, dir)) {
		t.Error("a refused Open changed the ledger's files")
	}
}

func snapshot(t testing.TB, dir folder) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(string(dir), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func clone(t testing.TB, dir folder) folder {
	t.Helper()
	twin := newFolder(t)
	must(t, errors.Join(os.CopyFS(string(twin), os.DirFS(string(dir))), os.Chmod(twin.key(), 0o600)))
	return twin
}

// grow appends entries alone, in one batch, until the ledger has size.
func grow(t testing.TB, l *Ledger, size uint64) {
	t.Helper()
	var b Batch
	for n := l.Size(); n < size; n++ {
		b.Entries = append(b.Entries, entry(n))
	}
	_, err := l.Append(b)
	must(t, err)
}

func allEntries(t testing.TB, l *Ledger) (entries [][]byte) {
	t.Helper()
	for e, err := range l.Entries(0) {
		must(t, err)
		entries = append(entries, e.Data)
	}
	return entries
}

// referenceTree shares no Merkle code with the ledger.
func referenceTree(entries [][]byte) *testonly.Tree {
	tree := testonly.New(rfc6962.DefaultHasher)
	tree.AppendData(entries...)
	return tree
}

// wantSealed wants every way to a new signature to be refused.
func wantSealed(t testing.TB, l *Ledger, phrases ...string) {
	t.Helper()
	_, entryErr := l.Append(Batch{Entries: [][]byte{entry(0)}})
	_, valueErr := l.Append(Batch{Set: []Value{{"count", nil}}})
	_, envelopeErr := l.SignDSSE("type", nil)
	errs := []error{entryErr, valueErr, envelopeErr}
	if l.Size() > 0 {
		_, err := l.Checkpoint(l.Size() - 1)
		errs = append(errs, err)
	}
	for _, err := range errs {
		if !errors.Is(err, ErrSealed) || !l.Sealed() {
			t.Fatalf("a ledger that should be sealed gave %v", err)
		}
		wantRefusal(t, err, append(phrases, "sequester ledger succeed")...)
	}
}

func backupOf(t testing.TB, l *Ledger) folder {
	t.Helper()
	backup := newFolder(t)
	_, err := l.Backup(t.Context(), string(backup))
	must(t, err)
	return backup
}

func readerOf(t testing.TB, l *Ledger) *tiles.Reader {
	t.Helper()
	r, err := readLog(l, l.Key())
	must(t, err)
	return r
}

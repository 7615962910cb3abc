package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// The fault tests take a ledger through its whole life, and break each stage in
// their own way. This file has what they share: the stages, what may be left when
// one is cut short, and the account of all that the ledger told the outside.

// site is the folder in which a life takes place.
type site string

func (s site) ledger() folder  { return folder(filepath.Join(string(s), "ledger")) }
func (s site) backup() folder  { return folder(filepath.Join(string(s), "backup")) }
func (s site) retired() folder { return folder(filepath.Join(string(s), "retired")) }
func (s site) export() string  { return filepath.Join(string(s), "export") }

type stage struct {
	name string
	// run is what a command does. It reports all that it learns from the ledger.
	run func(s site, disk vfs.FS, out *reporter) error
	// settle checks what a run has left, and says whether the stage is over.
	settle func(t *testing.T, w *world) bool
	// after leads to the next stage.
	after func(t *testing.T, w *world)
}

var stages = []stage{
	{"first appends", runAppends, settleAppends, nil},
	{"backup", runBackup, settleBackup, nil},
	{"later appends", runAppends, settleAppends, exportAndLoseTheLedger},
	{"restore", runRestore, settleRestore, nil},
	{"catch-up", runCatchUp, settleCatchUp, nil},
	{"last appends", runAppends, settleAppends, nil},
	{"succession", runSuccession, settleSuccession, nil},
}

// reporter writes each line at once, so that a kill cannot cut one.
type reporter struct {
	mu sync.Mutex
	to io.Writer
}

func (r *reporter) say(kind string, index uint64, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.to, kind, index, base64.StdEncoding.EncodeToString(data))
}

func (r *reporter) checkpoint(l *Ledger) error {
	signed, err := l.ReadFile(context.Background(), "checkpoint")
	if err == nil {
		r.say("checkpoint", 0, signed)
	}
	return err
}

func using(dir folder, disk vfs.FS, use func(*Ledger) error) error {
	l, err := open(context.Background(), Options{Dir: string(dir), NoWait: true}, disk)
	if err != nil {
		return err
	}
	return errors.Join(use(l), l.Close())
}

// effects is the batch that an entry stands for.
func effects(entry []byte) Batch {
	return Batch{Entries: [][]byte{entry}, Set: []Value{{"seen/" + string(entry), []byte("yes")}}, Claim: []string{string(entry)}}
}

// appendFresh never repeats an entry, so an index that is used twice shows.
func appendFresh(l *Ledger, out *reporter) error {
	errs := make([]error, 3)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			for n := 0; n < 3 && errs[i] == nil; n++ {
				entry := []byte("sequester/test/v1\n" + rand.Text())
				index, err := l.Append(effects(entry))
				if errs[i] = err; err == nil {
					out.say("entry", index, entry)
					errs[i] = out.checkpoint(l)
				}
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func runAppends(s site, disk vfs.FS, out *reporter) error {
	for range 2 {
		err := using(s.ledger(), disk, func(l *Ledger) error { return errors.Join(out.checkpoint(l), appendFresh(l, out)) })
		if err != nil {
			return err
		}
	}
	return nil
}

func runBackup(s site, disk vfs.FS, out *reporter) error {
	return using(s.ledger(), disk, func(l *Ledger) error {
		appended := make(chan error)
		go func() { appended <- appendFresh(l, out) }()
		_, err := l.Backup(context.Background(), string(s.backup()))
		return errors.Join(err, <-appended)
	})
}

func runRestore(s site, disk vfs.FS, _ *reporter) error {
	_, err := restore(context.Background(), s.backup(), Options{Dir: string(s.ledger())}, disk)
	return err
}

func runCatchUp(s site, disk vfs.FS, out *reporter) error {
	return using(s.ledger(), disk, func(l *Ledger) error {
		r, err := readExport(s.export(), l.Key())
		if err != nil {
			return err
		}
		ballast := make([]byte, groupSize/4) // makes a step of every four entries
		err = l.CatchUp(context.Background(), r, func(e Entry, _ func(string) ([]byte, error)) ([]Value, []string, error) {
			b := effects(e.Data)
			return append(b.Set, Value{"ballast", ballast}, Value{"ballast", nil}), b.Claim, out.checkpoint(l)
		})
		return errors.Join(err, out.checkpoint(l))
	})
}

var successionEntry = []byte("sequester/succession/v1\n")

func runSuccession(s site, disk vfs.FS, _ *reporter) error {
	l, err := succeed(context.Background(), Options{Dir: string(s.ledger())}, s.retired(), successionEntry, disk)
	if err != nil {
		return err
	}
	return l.Close()
}

func readExport(dir, key string) (*tiles.Reader, error) {
	source, err := tiles.Open(tiles.Options{Location: dir})
	if err != nil {
		return nil, err
	}
	return readLog(source, key)
}

func readLog(source tiles.Source, key string) (*tiles.Reader, error) {
	trust, err := receipt.ParseTrust(key)
	if err != nil {
		return nil, err
	}
	return tiles.NewReader(context.Background(), source, trust)
}

// world is a site, with all that its ledger has ever told the outside.
type world struct {
	site
	key          string
	acknowledged map[uint64]string
	released     map[string]bool // checkpoints
}

func newWorld(dir string) *world {
	return &world{site: site(dir), acknowledged: map[uint64]string{}, released: map[string]bool{}}
}

func (w *world) cloneTo(t *testing.T, dir string) *world {
	must(t, os.CopyFS(dir, os.DirFS(string(w.site))))
	twin := &world{site(dir), w.key, maps.Clone(w.acknowledged), maps.Clone(w.released)}
	for _, key := range []string{twin.ledger().key(), twin.backup().key()} {
		if err := os.Chmod(key, 0o600); !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
		}
	}
	return twin
}

// hear takes in the lines of a reporter.
func (w *world) hear(t *testing.T, lines string) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var kind, encoded string
		var index uint64
		_, err := fmt.Sscan(line, &kind, &index, &encoded)
		must(t, err)
		data, err := base64.StdEncoding.DecodeString(encoded)
		must(t, err)
		if kind == "checkpoint" {
			w.released[string(data)] = true
			continue
		}
		if _, used := w.acknowledged[index]; used {
			t.Fatalf("index %d was acknowledged twice", index)
		}
		w.acknowledged[index] = string(data)
	}
}

func (w *world) run(t *testing.T, st stage, disk vfs.FS) error {
	t.Helper()
	var lines strings.Builder
	err := st.run(w.site, disk, &reporter{to: &lines})
	w.hear(t, lines.String())
	return err
}

// complete brings a stage to its end, without faults, from wherever it is.
func (w *world) complete(t *testing.T, st stage) {
	t.Helper()
	if !st.settle(t, w) {
		must(t, w.run(t, st, vfs.Default))
		if !st.settle(t, w) {
			t.Fatalf("%s succeeded, but is not over", st.name)
		}
	}
}

func (w *world) leave(t *testing.T, st stage) {
	if st.after != nil {
		st.after(t, w)
	}
}

// wantHonest wants l to have every acknowledged entry with its value, and every
// checkpoint that was ever released to be of a part of its tree.
func (w *world) wantHonest(t *testing.T, l *Ledger) {
	t.Helper()
	var entries [][]byte
	for e, err := range l.Entries(0) {
		must(t, err)
		seen, err := l.Get("seen/" + string(e.Data))
		if must(t, err); string(seen) != "yes" {
			t.Fatalf("entry %d has lost its value", e.Index)
		}
		entries = append(entries, e.Data)
	}
	for index, want := range w.acknowledged {
		if index >= uint64(len(entries)) || string(entries[index]) != want {
			t.Fatalf("acknowledged entry %d is not among the %d in the ledger", index, len(entries))
		}
	}
	tree := referenceTree(entries)
	trust, err := receipt.ParseTrust(l.Key())
	must(t, err)
	for signed := range w.released {
		c, err := trust.OpenCheckpoint([]byte(signed))
		if must(t, err); c.Size > tree.Size() || !bytes.Equal(c.Root[:], tree.HashAt(c.Size)) {
			t.Fatalf("the tree of %d entries conflicts with the released checkpoint\n%s", tree.Size(), signed)
		}
	}
	if len(entries) > 0 && !l.Sealed() {
		if _, err := l.Append(effects(entries[len(entries)-1])); !errors.Is(err, ErrClaimed) {
			t.Fatalf("claiming the last entry's key again gave %v", err)
		}
	}
}

// look opens a ledger, and hears its checkpoint.
func (w *world) look(t *testing.T, dir folder, check func(*Ledger)) {
	t.Helper()
	must(t, using(dir, vfs.Default, func(l *Ledger) error {
		signed, err := l.ReadFile(t.Context(), "checkpoint")
		w.released[string(signed)] = true
		check(l)
		return err
	}))
}

func settleAppends(t *testing.T, w *world) bool {
	w.look(t, w.ledger(), func(l *Ledger) {
		w.key = l.Key()
		w.wantHonest(t, l)
	})
	return true
}

// settleCopy wants a folder to be without a ledger, marked as unfinished, or sealed.
func (w *world) settleCopy(t *testing.T, dir folder) bool {
	if !dir.occupied(vfs.Default) {
		return false
	}
	if present(vfs.Default, dir.copying()) {
		wantBlocked(t, dir, "did not finish", "run that again")
		return false
	}
	w.look(t, dir, func(l *Ledger) { wantSealed(t, l) })
	return true
}

func settleBackup(t *testing.T, w *world) bool {
	return settleAppends(t, w) && w.settleCopy(t, w.backup())
}

func exportAndLoseTheLedger(t *testing.T, w *world) {
	w.look(t, w.ledger(), func(l *Ledger) {
		r, err := readLog(l, l.Key())
		must(t, err)
		must(t, tiles.Export(t.Context(), r, w.export()))
	})
	must(t, os.RemoveAll(string(w.ledger())))
}

func settleRestore(t *testing.T, w *world) bool { return w.settleCopy(t, w.ledger()) }

func settleCatchUp(t *testing.T, w *world) (over bool) {
	behind, err := ReadSize(string(w.backup()))
	must(t, err)
	w.look(t, w.ledger(), func(l *Ledger) {
		if over = !l.Sealed(); over {
			w.wantHonest(t, l)
		} else if wantSealed(t, l); l.Size() != behind {
			t.Fatalf("an unfinished catch-up moved the checkpoint from %d to %d", behind, l.Size())
		}
	})
	return over
}

func settleSuccession(t *testing.T, w *world) (over bool) {
	foretold, err := ReadKey(string(w.ledger()))
	must(t, err)
	must(t, using(w.ledger(), vfs.Default, func(l *Ledger) error {
		if l.Key() != foretold {
			t.Errorf("ReadKey gave %s for the ledger of %s", foretold, l.Key())
		}
		if over = l.Key() != w.key; !over {
			w.wantHonest(t, l)
		} else if got := allEntries(t, l); l.Sealed() || !slices.EqualFunc(got, [][]byte{successionEntry}, bytes.Equal) {
			t.Fatalf("the successor has the entries %q, and is sealed: %v", got, l.Sealed())
		}
		return nil
	}))
	if over {
		w.look(t, w.retired(), func(l *Ledger) {
			wantSealed(t, l, "retired")
			w.wantHonest(t, l)
		})
	}
	return over
}

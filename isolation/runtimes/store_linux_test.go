package runtimes_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/isolation/runtimes"
)

const childStore, childTree = "TEST_STORE", "TEST_TREE"

// collectAsChild prints the digest if the runtime is whole while it is open.
func collectAsChild(dir string) {
	store, err := runtimes.Open(runtimes.Options{Dir: dir})
	if err != nil {
		panic(err)
	}
	r, err := store.Collect(context.Background(), shell(runtimes.Item{From: os.Getenv(childTree), To: "/opt"}))
	if err != nil {
		panic(err)
	}
	entries, _ := os.ReadDir(rootOf(dir, r) + "/opt")
	fmt.Print(r.Digest, " ", len(entries))
	os.Exit(0)
}

func child(t *testing.T, dir, tree string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env, cmd.Stderr = []string{childStore + "=" + dir, childTree + "=" + tree}, os.Stderr
	return cmd
}

func manyFiles(t *testing.T, n int) string {
	files := map[string]string{}
	for i := range n {
		files[strconv.Itoa(i)] = strconv.Itoa(i)
	}
	return folder(t, files)
}

func TestRivalsAndPrunesNeverShowHalfARuntime(t *testing.T) {
	tree := manyFiles(t, 30)
	store, dir := newStore(t)
	first := mustCollect(t, store, shell(runtimes.Item{From: tree, To: "/opt"}))
	first.Close()
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			for range 3 {
				if out, err := child(t, dir, tree).Output(); err != nil || string(out) != first.Digest+" 30" {
					return errors.Join(fmt.Errorf("a child saw %q", out), err)
				}
			}
			return nil
		})
	}
	done := make(chan error)
	go func() { done <- group.Wait() }()
	for {
		_, pruneErr := store.Prune(runtimes.PruneOptions{})
		if pruneErr != nil {
			t.Error(pruneErr)
		}
		select {
		case err := <-done:
			check(t, err)
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func TestKilledCollectionLeavesOnlyGarbage(t *testing.T) {
	// The copy of this sparse file lasts long enough to be killed.
	tree := folder(t, map[string]string{"large": ""})
	check(t, os.Truncate(tree+"/large", 4<<30))
	store, dir := newStore(t)
	cmd := child(t, dir, tree)
	check(t, cmd.Start())
	copying := func() bool {
		found, _ := filepath.Glob(dir + "/*/*/root/opt/large")
		return len(found) > 0
	}
	for deadline := time.Now().Add(10 * time.Second); !copying() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	_, err := store.Prune(runtimes.PruneOptions{})
	spared := copying()
	check(t, errors.Join(err, cmd.Process.Kill()))
	if cmd.Wait() == nil || !spared {
		t.Fatal("the child was not at work, or its folder was swept under it")
	}
	if list, err := store.List(); err != nil || len(list) > 0 {
		t.Errorf("the store lists %v (%v)", list, err)
	}
	_, err = store.Prune(runtimes.PruneOptions{})
	check(t, err)
	wantEmpty(t, dir)
}

func TestPruneKeepsWhatIsOpenPinnedOrRecent(t *testing.T) {
	store, dir := newStore(t)
	all := map[string]*runtimes.Runtime{}
	for _, name := range []string{"open", "pinned", "reused", "stale"} {
		source := shell()
		source.Name = name
		all[name] = mustCollect(t, store, source)
		check(t, os.Chtimes(rootOf(dir, all[name])+"/../runtime.json", time.Unix(1, 0), time.Unix(1, 0)))
		if name != "open" {
			all[name].Close()
		}
	}
	reused, err := store.Get(all["reused"].Digest)
	check(t, err)
	reused.Close()

	pruned, err := store.Prune(runtimes.PruneOptions{Keep: []string{all["pinned"].Digest}, UnusedFor: time.Hour})
	check(t, err)
	if len(pruned.Removed) != 1 || pruned.Removed[0].Name != "stale" || len(pruned.InUse) != 1 || pruned.InUse[0].Name != "open" {
		t.Errorf("pruned = %+v", pruned)
	}
	if _, err := store.Get(all["stale"].Digest); err == nil || !strings.Contains(err.Error(), "no such runtime") {
		t.Errorf("a pruned runtime: %v", err)
	}
	all["open"].Close()
	_, err = store.Prune(runtimes.PruneOptions{})
	check(t, err)
	wantEmpty(t, dir)
}

func TestDamageIsRefusedAndCanBePruned(t *testing.T) {
	store, dir := newStore(t)
	r := mustCollect(t, store, shell())
	r.Close()
	program, out := rootOf(dir, r)+"/bin/sh", t.TempDir()
	check(t, errors.Join(os.Remove(program), os.WriteFile(program, []byte("other"), 0o555)))
	_, err := store.Export(t.Context(), r.Digest, runtimes.ExportOptions{To: out + "/image.tar"})
	wantError(t, err, "its files have changed")
	wantEmpty(t, out)

	check(t, os.Remove(rootOf(dir, r)+"/../runtime.json"))
	_, err = store.Get(r.Digest)
	wantError(t, err, "is damaged")
	_, err = store.Get("sha256:../" + r.Digest[10:])
	wantError(t, err, "not a runtime's digest")
	_, err = store.Prune(runtimes.PruneOptions{Digests: []string{r.Digest}})
	check(t, err)
	wantEmpty(t, dir)
}

package blobcache

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sequester/sequester/packets/internal/nofollow"
)

const (
	entrySize = blockSize
	capacity  = 20 // entries
)

func open(t *testing.T, dir string) *Cache {
	c, err := Open(Options{Dir: dir, MaxBytes: capacity * (entrySize + blockSize), MaxEntry: entrySize})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func store(c *Cache, prefix string, count int) {
	for i := range count {
		c.Store(fmt.Sprint(prefix, i), nil, "", make([]byte, entrySize))
	}
}

func has(c *Cache, key string) bool {
	_, err := os.Lstat(filepath.Join(c.entries.Name(), key))
	return err == nil
}

func wantWithinBound(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(filepath.Join(dir, "blobs")); err != nil || len(entries) == 0 || len(entries) > capacity {
		t.Fatalf("%d entries, %v", len(entries), err)
	}
}

func damage(t *testing.T, path string) {
	if err := os.WriteFile(path, []byte("-9\x00"), 0o600); err != nil {
		t.Error(err)
	}
}

func TestSizeIsBounded(t *testing.T) {
	for name, end := range map[string]func(c *Cache, usage string){
		"closed":        func(c *Cache, _ string) { c.Close() },
		"crashed":       func(c *Cache, _ string) { c.entries.Close() },
		"usage lost":    func(c *Cache, usage string) { c.Close(); os.Remove(usage) },
		"usage damaged": func(c *Cache, usage string) { c.Close(); damage(t, usage) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for build, count := range []int{7, 7, 7, 100, 7, 7} {
				c := open(t, dir)
				store(c, fmt.Sprint(build, "-"), count)
				if count < capacity/2 && !has(c, fmt.Sprint(build, "-", count-1)) {
					t.Errorf("build %d found no room", build)
				}
				end(c, filepath.Join(dir, "usage"))
				wantWithinBound(t, dir)
			}
		})
	}
}

func TestConcurrentUsersStayNearTheBound(t *testing.T) {
	dir := t.TempDir()
	const users = 4
	var group sync.WaitGroup
	for user := range users {
		c := open(t, dir)
		group.Go(func() {
			defer c.Close()
			store(c, fmt.Sprint(user, "-"), 100)
		})
	}
	group.Wait()
	// A sweep cannot see what another user has reserved and not yet written.
	if entries, _ := os.ReadDir(filepath.Join(dir, "blobs")); len(entries) > capacity+users {
		t.Errorf("%d entries", len(entries))
	}
}

func TestRefusedEntryIsDropped(t *testing.T) {
	c := open(t, t.TempDir())
	defer c.Close()
	packet, err := nofollow.Root(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer packet.Close()
	for _, c.opts.Link = range []bool{true, false} {
		if err := nofollow.WriteFile(c.entries, "key", []byte("bad")); err != nil {
			t.Fatal(err)
		}
		outcome, err := c.Restore("key", packet, "file", func([]byte) bool { return false })
		if left, _ := os.ReadDir(packet.Name()); outcome != Missed || err != nil || len(left) > 0 || has(c, "key") {
			t.Errorf("link %v: outcome %v, %v, left %v", c.opts.Link, outcome, err, left)
		}
	}
}

func TestMarkHoldsOnlyForItsOwnKey(t *testing.T) {
	packet, err := nofollow.Root(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer packet.Close()
	for _, link := range []bool{true, false} {
		c := open(t, t.TempDir())
		defer c.Close()
		c.opts.Link = link
		c.Mark("marked")
		if err := os.Link(filepath.Join(c.entries.Name(), "marked"), filepath.Join(c.entries.Name(), "moved")); err != nil {
			t.Fatal(err)
		}
		for key, want := range map[string]Outcome{"marked": Marked, "moved": Missed, "absent": Missed} {
			got, err := c.Restore(key, packet, "file", func([]byte) bool { return false })
			if left, _ := os.ReadDir(packet.Name()); got != want || err != nil || len(left) > 0 {
				t.Errorf("link %v, %s: outcome %v, %v, left %v", link, key, got, err, left)
			}
		}
	}
}

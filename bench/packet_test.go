package bench

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/packets"
)

// buildPacket builds a packet as a review does, linked to the cache.
func buildPacket(args []string) error {
	repo, cache, out := args[0], args[1], args[2]
	ctx := context.Background()
	candidate, err := packets.Resolve(ctx, packets.ResolveOptions{Dir: repo})
	if err != nil {
		return err
	}
	defer candidate.Close()
	_, err = packets.Build(ctx, candidate, packets.BuildOptions{Dir: out, CacheDir: cache, Private: true})
	return err
}

// corpus is a packed repository of copies of Go's src folder, which gets a new
// small commit on request.
type corpus struct {
	*testing.B
	repo            *gitrepo.Repo
	copies, commits int
	peakMB          float64
}

// grow commits further copies, until there are so many.
func (c *corpus) grow(copies int) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		c.Fatal(err)
	}
	src := os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	for ; c.copies < copies; c.copies++ {
		err := fs.WalkDir(src, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(src, path)
			if c.copies > 0 { // Equal blobs would come from the cache.
				data = fmt.Appendln(data, "//", c.copies)
			}
			c.repo.Write(fmt.Sprint("src", c.copies, "/", path), string(data))
			return err
		})
		if err != nil {
			c.Fatal(err)
		}
	}
	c.repo.Git("-c", "core.bigFileThreshold=0", "add", "--all") // straight into a pack, so each blob is compressed once
	c.repo.Commit("Go's src")
	c.repo.Git("repack", "-adq", "--window=0")
	c.advance()
}

func (c *corpus) advance() {
	c.commits++
	c.repo.Write("notes.txt", fmt.Sprintln("commit", c.commits))
	c.repo.Commit("a small change")
}

// time runs a command after flushing the disk, so that it does not pay for the
// writes of the one before. Nothing is deleted before the benchmark ends: ext4
// is slow to reuse the inodes that it has just freed.
func (c *corpus) time(home string, argv ...string) (took time.Duration, peakMB float64) {
	run(c.B, home, "sync")
	return run(c.B, home, argv...)
}

func (c *corpus) ours(home string, argv ...string) time.Duration {
	took, peakMB := c.time(home, argv...)
	c.peakMB = max(c.peakMB, peakMB)
	return took
}

func (c *corpus) peer(argv ...string) time.Duration {
	took, _ := c.time(c.TempDir(), argv...)
	return took
}

func (c *corpus) archive() time.Duration {
	return c.peer("sh", "-c", `git -C "$0" archive HEAD | tar x -C "$1"`, c.repo.Dir, c.TempDir())
}

func (c *corpus) build(cache string) time.Duration {
	return c.ours(c.TempDir(), os.Args[0], "build-packet", c.repo.Dir, cache, c.TempDir())
}

func (c *corpus) export(home string) time.Duration {
	return c.ours(home, *sequester, "packet", "-C", c.repo.Dir, "--out", c.TempDir())
}

// listExported writes the list that packetFloor takes, of the files in a packet of HEAD.
func (c *corpus) listExported() string {
	packet, list := c.TempDir(), filepath.Join(c.TempDir(), "list")
	if err := buildPacket([]string{c.repo.Dir, "", packet}); err != nil {
		c.Fatal(err)
	}
	var lines []byte
	for entry := range strings.SplitSeq(c.repo.Git("ls-tree", "-rz", "HEAD"), "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		if _, err := os.Stat(filepath.Join(packet, packets.TreeName, path)); err == nil && path != "" {
			lines = fmt.Appendln(lines, strings.Fields(about)[2], path)
		}
	}
	if err := os.WriteFile(list, lines, 0o600); err != nil {
		c.Fatal(err)
	}
	return list
}

func BenchmarkPacket(b *testing.B) {
	c := &corpus{B: b, repo: gitrepo.New(b)}
	c.grow(1)
	list := c.listExported()
	floor := func(way, from, out string) time.Duration {
		return c.peer(os.Args[0], "packet-floor", way, list, from, out)
	}
	var cache, home, inflated string
	took := medians(5,
		c.archive,
		func() time.Duration { cache = b.TempDir(); return c.build(cache) },
		func() time.Duration { home = b.TempDir(); return c.export(home) },
		func() time.Duration { inflated = b.TempDir(); return floor("git", c.repo.Dir, inflated) },
		func() time.Duration { c.advance(); return c.build(cache) },
		func() time.Duration { return floor("link", inflated, b.TempDir()) },
		func() time.Duration { return c.export(home) },
		func() time.Duration { return floor("copy", inflated, b.TempDir()) },
	)
	archive, cold := took[0], took[1]
	ratioRow("review's packet, cold / `git archive | tar x`", cold, archive, 3)
	ratioRow("`packet --out`, cold / the same", took[2], archive, 3)
	peerRow("their floor: `git cat-file`, two hashes, new files / the same", took[3], archive)
	ratioRow("review's packet, next commit / the same", took[4], archive, 0.5)
	peerRow("its floor: reading, two hashes, links / the same", took[5], archive)
	ratioRow("`packet --out`, next commit / the same", took[6], archive, 0.5)
	peerRow("its floor: reading, two hashes, copies / the same", took[7], archive)
	row("packet, peak memory", "", "", " MB", c.peakMB, 300)

	c.grow(10)
	ratioRow("review's packet, cold, ten times the files / once", c.build(b.TempDir()), cold, 10)
	peerRow("`git archive | tar x`, ten times the files / once", c.archive(), archive)
	row("packet of ten times the files, peak memory", "", "", " MB", c.peakMB, 300)
}

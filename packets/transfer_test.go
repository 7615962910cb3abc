package packets

import (
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/packets/internal/git"
)

// transfer sends a change to a new repository, wants the same packet there, and returns that repository.
func transfer(t *testing.T, opts ResolveOptions) *gitrepo.Repo {
	t.Helper()
	here := resolve(t, opts)
	var sent, again bytes.Buffer
	must(t, errors.Join(Pack(t.Context(), here, &sent), Pack(t.Context(), here, &again)))
	if !bytes.Equal(sent.Bytes(), again.Bytes()) {
		t.Error("packing twice gave other bytes")
	}
	source, err := Unpack(t.Context(), &sent, UnpackOptions{Dir: filepath.Join(t.TempDir(), "objects"), Commit: here.Commit, Base: here.Base})
	must(t, err)
	there := resolve(t, source)
	if there.Commit != here.Commit || there.Tree != here.Tree || there.Base != here.Base || len(there.Notes) > 0 || there.Uncommitted {
		t.Errorf("sent %+v, got %+v", here, there)
	}
	want, got := build(t, here, BuildOptions{}), build(t, there, BuildOptions{})
	if got.Digest != want.Digest || got.Content != want.Content {
		t.Errorf("the packets differ:\n%s\nwant:\n%s", got.summary(), want.summary())
	}
	if content, err := here.Content(t.Context()); err != nil || content != want.Content {
		t.Errorf("the content is %q (%v), want %q", content, err, want.Content)
	}
	return gitrepo.At(t, source.Dir)
}

func wantCommits(t *testing.T, r *gitrepo.Repo, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(r.Git("cat-file", "--batch-all-objects", "--batch-check")) {
		if fields := strings.Fields(line); fields[1] == "commit" {
			got = append(got, fields[0])
		}
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the commits sent are %q, want %q", got, want)
	}
}

func TestTransferGivesTheSamePacket(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			r := gitrepo.New(t, "--object-format="+format)
			write(r, files{"same/a.txt": "same\n", "old.txt": numbered("line", 50), "edit.txt": "1\n", "empty": "", "becomes": "a file\n"})
			first := r.Commit("first")
			wantCommits(t, transfer(t, ResolveOptions{Dir: r.Dir}), first)

			r.Remove("old.txt")
			r.Remove("becomes")
			write(r, files{"new.txt": numbered("line", 51), "edit.txt": "2\n", "becomes/folder": "\x00\x01", "link": linkTo + "same", "run": executable + "#!/bin/sh\n"})
			r.Git("add", "--all")
			r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", len(first))+",module")
			r.Git("commit", "--quiet", "--message", "second")
			transfer(t, ResolveOptions{Dir: r.Dir})

			write(r, files{"edit.txt": "3\n", "untracked/x.txt": "x\n"})
			transfer(t, ResolveOptions{Dir: r.Dir, Worktree: true})
			transfer(t, ResolveOptions{Dir: r.Dir, Worktree: true, Range: first + ".."})
		})
	}
	t.Run("before the first commit", func(t *testing.T) {
		r := gitrepo.New(t)
		r.Write("a.txt", "a\n")
		transfer(t, ResolveOptions{Dir: r.Dir, Worktree: true})
	})
	t.Run("everything deleted", func(t *testing.T) {
		transfer(t, ResolveOptions{Dir: history(t, files{"a": "a\n"}, files{}).Dir})
	})
}

func TestTransferOfRandomHistories(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	tree := func(round int) files {
		made := files{"round": fmt.Sprintln(round)}
		for range random.IntN(12) {
			made[fmt.Sprintf("d%d/e%d/f%d", random.IntN(2), random.IntN(2), random.IntN(3))] = numbered("x", random.IntN(4)*20)
		}
		return made
	}
	r := history(t, tree(0), tree(1), tree(2), tree(3), tree(4))
	for back := 1; back <= 4; back++ {
		transfer(t, ResolveOptions{Dir: r.Dir, Range: fmt.Sprintf("HEAD~%d..HEAD", back)})
	}
}

func TestPackSendsNoMoreHistoryThanItMust(t *testing.T) {
	r := history(t, files{"a": "ancient secret\n"}, files{"a": "base\n"})
	r.Git("checkout", "--quiet", "-b", "topic")
	r.Write("b", "passing secret\n")
	r.Commit("oops")
	r.Write("b", "topic\n")
	topic := r.Commit("mend")
	fork := r.Git("rev-parse", "main")

	sent := transfer(t, ResolveOptions{Dir: r.Dir})
	wantCommits(t, sent, fork, r.Git("rev-parse", "topic^"), topic)
	if all := sent.Git("cat-file", "--batch-all-objects", "--batch"); strings.Contains(all, "secret") || !strings.Contains(all, "topic\n") {
		t.Errorf("sent:\n%q", all)
	}

	r.Git("checkout", "--quiet", "main")
	r.Write("c", "meanwhile\n")
	main := r.Commit("meanwhile")
	r.Git("checkout", "--quiet", "topic")
	r.Git("merge", "--quiet", "--no-edit", "main")
	merge := r.Git("rev-parse", "HEAD")
	wantCommits(t, transfer(t, ResolveOptions{Dir: r.Dir}), main, merge) // by the second parent
	wantCommits(t, transfer(t, ResolveOptions{Dir: r.Dir, Range: merge}), topic, merge)

	shallow := filepath.Join(t.TempDir(), "clone")
	r.Git("clone", "--quiet", "--depth=2", "file://"+r.Dir, shallow)
	wantCommits(t, transfer(t, ResolveOptions{Dir: shallow, Range: "HEAD^2..HEAD"}), main, merge)
}

func TestTransferOfAFileTooLargeToShow(t *testing.T) {
	r := history(t, files{"a": "a\n"})
	large := filepath.Join(r.Dir, "large")
	must(t, os.WriteFile(large, nil, 0o644))
	must(t, os.Truncate(large, git.MaxObjectSize+1))
	edited := resolve(t, ResolveOptions{Dir: r.Dir, Worktree: true})
	must(t, Pack(t.Context(), edited, io.Discard))
	r.Commit("large")
	transfer(t, ResolveOptions{Dir: r.Dir})

	must(t, os.Truncate(large, 5))
	if err := Pack(t.Context(), edited, io.Discard); err == nil || !strings.Contains(err.Error(), "changed while it was read") {
		t.Errorf("got %v", err)
	}
}

func TestPackNamesAMissingObject(t *testing.T) {
	r := history(t, files{"a": "a\n", "b": "1\n"}, files{"a": "a\n", "b": "2\n"})
	id := r.Git("rev-parse", "HEAD:a")
	r.Remove(".git/objects/" + id[:2] + "/" + id[2:])
	wantInputError(t, Pack(t.Context(), resolve(t, ResolveOptions{Dir: r.Dir}), io.Discard), id, "partial clone")
}

// An object is written by hand, as git hashes it.
type object string

func newObject(kind, content string) object {
	return object(fmt.Sprintf("%s %d\x00%s", kind, len(content), content))
}

func (o object) sum() string { sum := sha1.Sum([]byte(o)); return string(sum[:]) }
func (o object) id() string  { return fmt.Sprintf("%x", o.sum()) }

func treeOf(entries map[string]object) object {
	var content string
	for _, entry := range slices.Sorted(maps.Keys(entries)) {
		content += entry + "\x00" + entries[entry].sum()
	}
	return newObject("tree", content)
}

func commitOf(tree object, parents ...object) object {
	content := "tree " + tree.id() + "\n"
	for _, parent := range parents {
		content += "parent " + parent.id() + "\n"
	}
	return newObject("commit", content+"author A <a> 0 +0000\ncommitter A <a> 0 +0000\n\nm\n")
}

func compressed(text string, options ...zstd.EOption) string {
	var out bytes.Buffer
	w, _ := zstd.NewWriter(&out, append(options, zstd.WithEncoderConcurrency(1))...)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func joined(objects ...object) (all string) {
	for _, o := range objects {
		all += string(o)
	}
	return all
}

func transferHeader(count int) string { return fmt.Sprintf("%s\nsha1\n%d\n", transferFormat, count) }

func upload(objects ...object) string {
	return transferHeader(len(objects)) + compressed(joined(objects...))
}

// A sample is a change of one file beside one that stays.
type sample struct{ kept, before, after, baseTree, tipTree, base, tip object }

func newSample() (s sample) {
	s.kept, s.before, s.after = newObject("blob", "kept\n"), newObject("blob", "1\n"), newObject("blob", "2\n")
	s.baseTree = treeOf(map[string]object{"100644 a": s.before, "100644 k": s.kept})
	s.tipTree = treeOf(map[string]object{"100644 a": s.after, "100644 k": s.kept})
	s.base = commitOf(s.baseTree)
	s.tip = commitOf(s.tipTree, s.base)
	return s
}

func (s sample) all(more ...object) []object {
	return append([]object{s.kept, s.before, s.after, s.baseTree, s.tipTree, s.base, s.tip}, more...)
}

func (s sample) options(t testing.TB) UnpackOptions {
	return UnpackOptions{Dir: t.TempDir(), Commit: s.tip.id(), Base: s.base.id()}
}

func TestUnpackNamesEachObjectThatIsMissingOrAltered(t *testing.T) {
	s := newSample()
	_, err := Unpack(t.Context(), strings.NewReader(upload(s.all()...)), s.options(t))
	must(t, err)
	for i, o := range s.all() {
		altered := o[:len(o)-1] + "!"
		for _, objects := range [][]object{slices.Delete(s.all(), i, i+1), slices.Replace(s.all(), i, i+1, altered)} {
			_, err := Unpack(t.Context(), strings.NewReader(upload(objects...)), s.options(t))
			wantInputError(t, err, "incomplete", o.id())
		}
	}
}

func TestUnpackRefusesHostileUploads(t *testing.T) {
	s := newSample()
	good := upload(s.all()...)
	type hostile struct {
		upload string
		change func(*UnpackOptions)
		want   string
	}
	withTip := func(want string, tip object, more ...object) hostile {
		return hostile{upload(s.all(append(more, tip)...)...), func(o *UnpackOptions) { o.Commit = tip.id() }, want}
	}
	withTree := func(want string, tree object, more ...object) hostile {
		return withTip(want, commitOf(tree, s.base), append(more, tree)...)
	}
	bomb := []object{s.kept}
	for mode := "100644"; len(bomb) < 8; mode = "40000" {
		entries := map[string]object{}
		for i := range 10 {
			entries[fmt.Sprintf("%s %d%s", mode, i, strings.Repeat("n", 400))] = bomb[len(bomb)-1]
		}
		bomb = append(bomb, treeOf(entries))
	}
	between := commitOf(s.baseTree, s.base)

	for name, c := range map[string]hostile{
		"empty":              {"", nil, "not in the format"},
		"a git pack":         {"PACK\x00\x00\x00\x02\x00\x00\x00\x01", nil, "not in the format"},
		"a later version":    {strings.Replace(good, "v1", "v2", 1), nil, "not in the format"},
		"a padded count":     {strings.Replace(good, "\n7\n", "\n07\n", 1), nil, "not in the format"},
		"config as the hash": {strings.Replace(good, "sha1", "sha1 [core] pager=x", 1), nil, "not named by sha1"},
		"too many objects":   {good, func(o *UnpackOptions) { o.maxObjects = 6 }, "over the limit of 6"},
		"too many bytes":     {good, func(o *UnpackOptions) { o.maxBytes = 100 }, "over the limit of 100 bytes"},
		"a huge blob":        {upload("blob 9223372036854775807\x00"), nil, "once inflated"},
		"a huge tree":        {upload("tree 40000000\x00"), nil, "larger than 32 MiB"},
		"a negative size":    {upload("blob -1\x00"), nil, "does not begin"},
		"a padded size":      {upload("blob 01\x00a"), nil, "does not begin"},
		"an endless header":  {upload(object(strings.Repeat("b", 1<<17))), nil, "does not begin"},
		"a delta":            {upload("ref-delta 1\x00a"), nil, "does not begin"},
		"a tag":              {upload(newObject("tag", "x")), nil, "does not begin"},
		"a repeat":           {upload(s.all(s.kept)...), nil, "comes twice"},
		"cut short":          {good[:len(good)-5], nil, "unexpected EOF"},
		"fewer than counted": {transferHeader(8) + compressed(joined(s.all()...)), nil, "unexpected EOF"},
		"more than counted":  {transferHeader(6) + compressed(joined(s.all()...)), nil, "follows the last"},
		"not compressed":     {transferHeader(7) + joined(s.all()...), nil, "read the uploaded objects"},
		"a huge window": {
			transferHeader(1) + compressed(string(newObject("blob", strings.Repeat("a", 1<<20))), zstd.WithWindowSize(2*transferWindow)), nil, "size exceed",
		},
		"an option as id":     {good, func(o *UnpackOptions) { o.Commit = "--all" }, "not full ids"},
		"a short base":        {good, func(o *UnpackOptions) { o.Base = o.Base[:12] }, "not full ids"},
		"a blob as commit":    {good, func(o *UnpackOptions) { o.Commit = s.kept.id() }, "not a commit"},
		"a hidden parent":     {good, func(o *UnpackOptions) { o.Base = "" }, "not a first commit"},
		"its own base":        {good, func(o *UnpackOptions) { o.Base = o.Commit }, "is an ancestor"},
		"a later base":        {good, func(o *UnpackOptions) { o.Base, o.Commit = o.Commit, o.Base }, "is an ancestor"},
		"an unrelated base":   withTip("is an ancestor", commitOf(s.tipTree)),
		"a gap in history":    withTip("is an ancestor", commitOf(s.tipTree, between)),
		"a parent in prose":   withTip("is an ancestor", newObject("commit", "tree "+s.tipTree.id()+"\n\nparent "+s.base.id()+"\n")),
		"a path that climbs":  withTree("not a file name", treeOf(map[string]object{"100644 ../config": s.kept})),
		"a tree as a file":    withTree("incomplete", treeOf(map[string]object{"100644 a": s.baseTree})),
		"a blob as a folder":  withTree("where a tree belongs", treeOf(map[string]object{"40000 a": s.kept})),
		"a tree that unfolds": withTree("more than 500000 paths", bomb[7], bomb[1:7]...),
	} {
		t.Run(name, func(t *testing.T) {
			options := s.options(t)
			if c.change != nil {
				c.change(&options)
			}
			_, err := Unpack(t.Context(), strings.NewReader(c.upload), options)
			wantInputError(t, err, c.want)
			if left, _ := os.ReadDir(options.Dir); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

// padding is Zstandard frames that hold nothing, for ever.
type padding struct{}

func (padding) Read(p []byte) (int, error) { return copy(p, "\x50\x2a\x4d\x18\x00\x00\x00\x00"), nil }

func TestUnpackEndsAnEndlessUpload(t *testing.T) {
	options := newSample().options(t)
	options.timeout = 100 * time.Millisecond
	_, err := Unpack(t.Context(), io.MultiReader(strings.NewReader(transferHeader(1)), padding{}), options)
	if err == nil || !strings.Contains(err.Error(), "not unpacked within") {
		t.Errorf("got %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Unpack(ctx, padding{}, options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestUnpackKeepsAFolderThatIsInUse(t *testing.T) {
	options := newSample().options(t)
	must(t, os.WriteFile(filepath.Join(options.Dir, "mine"), []byte("mine"), 0o600))
	_, err := Unpack(t.Context(), strings.NewReader(""), options)
	wantInputError(t, err, "not an empty folder")
	readFile(t, filepath.Join(options.Dir, "mine"))
}

// FuzzUnpack mutates the inflated objects. Whatever is taken must give the one true packet.
func FuzzUnpack(f *testing.F) {
	s := newSample()
	f.Add(transferHeader(7), joined(s.all()...))
	f.Add(transferHeader(8), joined(s.all(newObject("tree", "junk"))...))
	f.Add(upload(s.all()...), "")
	f.Fuzz(func(t *testing.T, header, objects string) {
		options := s.options(t)
		options.maxBytes = 1 << 20
		source, err := Unpack(t.Context(), strings.NewReader(header+compressed(objects)), options)
		if err != nil {
			if !problem.IsInput(err) {
				t.Fatalf("not taken for bad input: %v", err)
			}
			return
		}
		if b := build(t, resolve(t, source), BuildOptions{}); b.text("a") != "2\n" || b.text("k") != "kept\n" || !strings.Contains(b.diff, "-1\n+2\n") {
			t.Fatalf("another packet:\n%s", b.diff)
		}
	})
}

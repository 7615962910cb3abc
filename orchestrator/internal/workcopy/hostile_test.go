package workcopy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/packets"
)

func wantChange(t *testing.T, c *Change, files string, dropped map[string]string) {
	t.Helper()
	if summary(c) != files {
		t.Errorf("the change has %q, want %q", summary(c), files)
	}
	got := reasons(c.Dropped)
	for path, why := range dropped {
		if got[path] != why {
			t.Errorf("%q is dropped as %q, want %q", path, got[path], why)
		}
		delete(got, path)
	}
	if len(got) > 0 {
		t.Errorf("also dropped: %q", got)
	}
}

func TestNamesThatWouldBeMisread(t *testing.T) {
	t.Parallel()
	d := newDesk(t, lay(t, repoWith(t, map[string]string{"README": "r", "caf\u00e9": "c", "src/a": "a", "old": "o"}), packets.Filter{}))
	deep := strings.Repeat("d/", maxDepth) + "x"
	want := map[string]string{deep: whyTooDeep, "pipe": whySpecial, "huge": whyTooLarge, "sub/.git/": whyGitFolder, "SRC": whyTwin}
	for why, names := range map[string][]string{
		whyGitFolder: {".GIT", ".git.", ".git . ", "GIT~1", ".git::$INDEX_ALLOCATION", ".Git:x"},
		whyName:      {".g\u200cit", ".\ufeffgit", `a\.git`, "new\nline", "\xff", "\x1b[2J", "a\u202eb", "...", "%0A"},
		whySubmodule: {".gitmodules", ".GitModules ", "GITMOD~2", "gi7eb~10"},
		whyTwin:      {"readme", "README.", "cafe\u0301", "New", "NEW"},
	} {
		for _, name := range names {
			d.Write(name, "x")
			want[spell.Text(name)] = why
		}
	}
	for _, name := range []string{deep, "huge", "sub/.git/config", "SRC/b", ".git/hooks/post-checkout", ".github/x", "git~x", "a~1", "12:00", "12:01"} {
		d.Write(name, "x")
	}
	d.Move("old", "OLD")
	check(t, os.Truncate(filepath.Join(d.Dir, "huge"), 1<<40))
	check(t, syscall.Mkfifo(filepath.Join(d.Dir, "pipe"), 0o600))
	wantChange(t, d.readOut(), ".github/x 12:00 12:01 OLD a~1 git~x -old", want)
}

func TestLinks(t *testing.T) {
	t.Parallel()
	d := newDesk(t, lay(t, repoWith(t, map[string]string{
		"docs/a": "a", "file": "f", ".env": "A=b\n", "system": "-> /etc", "lib/tame": "-> later/../../file", "Self": "-> .",
	}), packets.Filter{}))
	d.Remove("docs")
	want := map[string]string{".gitattributes": whyLinkedRule}
	for link, target := range map[string]string{
		"docs": "/etc", "up": "..", "far": "lib/../../x", "chain": "Self/..", "cased": "self/..", "via": "system/passwd", "hooks": "lib/../.GIT/hooks",
		"loop": "loop", "maze": strings.Repeat("x/../", maxSteps/2) + "file", "drive": "C:/x", "back": `..\x`, "peek": ".env", "lib/later": "..", ".gitattributes": "file",
	} {
		d.Symlink(link, target)
		if want[link] == "" {
			want[link] = whyLink
		}
	}
	d.Symlink("lib/fine", "../file")
	d.Symlink("dangling", "not/there")
	wantChange(t, d.readOut(), "dangling lib/fine", want)
}

func TestWithheldFilesStayAsTheyAre(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{
		".env": "A=b\n", "conf/.env": "A=b\n", "conf/a": "a", "keys/store.p12": "\x00\x01", "private/plan": "p", "private/notes": "n",
		"odd\tname": "o", "logo.png": "\x89PNG\x00", ".env.example": "A=\n",
	})
	c := lay(t, repo, packets.Filter{Exclude: []string{"private/"}})
	d := newDesk(t, c)
	if files := filesOf(t, d.Dir); len(files) != 3 || len(c.Withheld) != 6 || files["logo.png"] == "" {
		t.Fatalf("the copy has %q, without %v", files, c.Withheld)
	}
	wantChange(t, d.readOut(), "", nil)

	d.Remove("conf")
	for _, path := range []string{".env", ".ENV", "conf", "private/plan/x", "keys/new"} {
		d.Write(path, "mine")
	}
	wantChange(t, d.readOut(), "keys/new", map[string]string{".env": whyWithheld, ".ENV": whyTwin, "conf": whyInTheWay, "private/plan/": whyWithheld})
}

func TestSecretsAreMaskedOnTheWayInAndRestoredOnTheWayOut(t *testing.T) {
	t.Parallel()
	first, second := "ghp_"+"Zx8Kq2Lm9Rt4Vb7Nc1Hd5Fg3Js6Wy0PaUe2T", "ghp_"+"Qw3Er5Ty7Ui9Op1As2Df4Gh6Jk8Lz0XcVb5N"
	source := fmt.Sprintf("a\r\nt = %q\r\nb\r\nt = %q", first, second)
	c := lay(t, repoWith(t, map[string]string{"app.py": source}), packets.Filter{})
	d := newDesk(t, c)
	masked := d.read("app.py")
	if strings.Contains(masked, "ghp_") || len(c.Masked) != 1 {
		t.Fatalf("the agent got %q", masked)
	}
	wantChange(t, d.readOut(), "", nil)

	d.Write("app.py", "new\n"+masked+"\nend")
	if c := d.readOut(); summary(c) != "app.py" || string(c.Files[0].Data) != "new\n"+source+"\nend" {
		t.Errorf("the change is %+v", c)
	}
	line := masked[strings.LastIndex(masked, "\n")+1:]
	for _, edited := range []string{strings.ReplaceAll(masked, "t =", "u ="), masked + "\n" + line, line} {
		d.Write("app.py", edited)
		wantChange(t, d.readOut(), "", map[string]string{"app.py": whyMasked})
	}
}

func TestNoEditUnmasksASecret(t *testing.T) {
	t.Parallel()
	const secret = "Zx8Kq2Lm9Rt4Vb7N" + "c1Hd5Fg3Js6Wy0Pa"
	d := newDesk(t, lay(t, repoWith(t, map[string]string{"db.yaml": "kind: Secret\ndata:\n  db: " + secret + "\n"}), packets.Filter{}))
	masked := d.read("db.yaml")
	if strings.Contains(masked, secret) {
		t.Fatalf("the agent got %q", masked)
	}
	for _, edited := range []string{strings.Replace(masked, "Secret", "ConfigMap", 1), masked + "\x00\x01\x02"} {
		d.Write("db.yaml", edited)
		wantChange(t, d.readOut(), "", map[string]string{"db.yaml": whyUnmasked})
	}
	d.Write("db.yaml", "# A remark.\n"+masked)
	wantChange(t, d.readOut(), "db.yaml", nil)
}

func TestSubmodulesStayAsTheyAre(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{".gitmodules": "[submodule \"a\"]\n"})
	for _, name := range []string{"filled", "removed", "replaced", "same"} {
		repo.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+","+name)
	}
	repo.Git("commit", "--quiet", "--message", "Add submodules")
	d := newDesk(t, lay(t, repo, packets.Filter{}))
	d.Write("filled/x", "x")
	d.Remove("removed")
	d.Remove("replaced")
	d.Write("replaced", "x")
	d.Remove(".gitmodules")
	wantChange(t, d.readOut(), "", map[string]string{"filled/": whySubmodule, "replaced": whySubmodule, ".gitmodules": whySubmodule})
}

func TestOnlyTheBaseSaysWhatIsIgnored(t *testing.T) {
	t.Parallel()
	repo := repoWith(t, map[string]string{".gitignore": "build/\n*.o\n", "src/.gitignore": "!own.o\n", "tracked.o": "old"})
	repo.Write(".git/info/exclude", "*.c\n")
	d := newDesk(t, lay(t, repo, packets.Filter{}))
	for _, path := range []string{"build/a/b", "x.o", "src/own.o", "tracked.o", "hidden.c"} {
		d.Write(path, "new")
	}
	d.Write(".gitignore", "hidden.c\n")
	wantChange(t, d.readOut(), ".gitignore hidden.c src/own.o tracked.o", map[string]string{"build/": whyIgnored, "x.o": whyIgnored})
}

func TestACopyPastTheDiskLimitIsRefused(t *testing.T) {
	t.Parallel()
	c := lay(t, repoWith(t, map[string]string{"a": strings.Repeat("a", 5000)}), packets.Filter{})
	_, err := Lay(t.Context(), c.candidate, packets.Filter{}, t.TempDir(), 4096)
	wantError(t, err, "larger than the disk limit")
}

func record(mode edit.Mode, size int, name string) string {
	return fmt.Sprintf("%s %d %064d %s\x00", mode, size, 0, name)
}

func records(mode edit.Mode, size, count int) string {
	var listing strings.Builder
	for i := range count {
		listing.WriteString(record(mode, size, fmt.Sprintf("%07d", i)))
	}
	return listing.String()
}

// liar lists every folder alike, and gives at most limit bytes of any file.
func liar(listing string, limit int64) *server {
	zeros := make([]byte, limit)
	return &server{chunk: 4 << 20, call: func(_ context.Context, _ string, input []byte) ([]byte, error) {
		var r request
		if err := json.Unmarshal(input, &r); err != nil || r.Mode == folder {
			return []byte(listing), err
		}
		return zeros[:min(r.Size, limit)], nil
	}}
}

func TestAnInitThatLies(t *testing.T) {
	t.Parallel()
	c := lay(t, repoWith(t, map[string]string{"a": "a"}), packets.Filter{})
	for _, lie := range []struct {
		listing string
		limit   int64
		want    string
	}{
		{record(edit.Regular, 0, "../x"), 0, "malformed"},
		{record(folder, 0, ".."), 0, "malformed"},
		{record(folder, 0, ""), 0, "malformed"},
		{record(edit.Submodule, 0, "x"), 0, "malformed"},
		{record(edit.Regular, -1, "x"), 0, "malformed"},
		{record(edit.Regular, 0, "x") + record(folder, 0, "x"), 0, "malformed"},
		{record(edit.Regular, 9, "x"), 8, "not of the size"},
		{records(edit.Regular, 0, maxNewPaths+2), 0, "new paths"},
		{records(edit.Regular, 0, maxFiles), 0, "over 20000 files"},
		{records(edit.Regular, edit.MaxFileSize, 5), 4 << 20, "over 128 MiB"},
	} {
		_, err := c.readFrom(t.Context(), liar(lie.listing, lie.limit))
		wantError(t, err, lie.want)
	}
	change, err := c.readFrom(t.Context(), liar(records(special, 0, maxNotes+5), 0))
	if err != nil || len(change.Dropped) != maxNotes || change.MoreDropped != 5 {
		t.Errorf("many drops: %v", err)
	}
}

func FuzzListing(f *testing.F) {
	f.Add(record(edit.Regular, 3, "a b") + record(folder, 0, "c") + record(edit.Link, 1, "\xff"))
	f.Fuzz(func(t *testing.T, listing string) {
		s := liar(listing, 0)
		s.unclaimed = 10
		entries, _ := s.list(t.Context(), "dir")
		seen := map[string]bool{}
		for _, e := range entries {
			if filepath.Dir(e.path) != "dir" || filepath.Clean(e.path) != e.path || e.size < 0 || seen[e.path] {
				t.Errorf("took %+v", e)
			}
			seen[e.path] = true
		}
		if len(seen) > 10 {
			t.Error("took too many")
		}
	})
}

func sampleWire(t testing.TB) string {
	id := strings.Repeat("a", 40)
	var wire bytes.Buffer
	check(t, (&Change{Base: id, Tree: id, Content: strings.Repeat("b", 64), Dropped: []Note{{"out/", whyIgnored}}, Files: []edit.File{
		{Path: "a", Mode: edit.Executable, Old: id, New: id, Data: []byte("\x00\n{")}, {Path: "b/é", Old: id},
	}}).Write(&wire))
	return wire.String()
}

func TestTheWireFormIsStrict(t *testing.T) {
	wire := sampleWire(t)
	for _, forged := range [][2]string{
		{"change/v1", "change/v2"}, {`"files":2`, `"files":1`}, {`"files":2`, `"files":3`}, {`"files":2`, `"files": 2`}, {`"size":3`, `"size":99999999999`},
		{`"path":"a"`, `"path":"../a"`}, {`"path":"a"`, `"path":"c"`}, {"100755", "160000"}, {"out/", `\u001b`}, {`"base":"a`, `"base":"-`},
	} {
		if _, err := Read(strings.NewReader(strings.Replace(wire, forged[0], forged[1], 1))); err == nil {
			t.Errorf("took %s", forged[1])
		}
	}
	for end := range len(wire) {
		if _, err := Read(strings.NewReader(wire[:end])); err == nil {
			t.Errorf("took the first %d bytes", end)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sampleWire(f))
	f.Fuzz(func(t *testing.T, wire string) {
		c, err := Read(strings.NewReader(wire))
		if err != nil {
			return
		}
		var again strings.Builder
		if check(t, c.Write(&again)); again.String() != wire {
			t.Errorf("a second spelling of %q", again.String())
		}
		for _, file := range c.Files {
			if !filepath.IsLocal(file.Path) || strings.Contains(strings.ToLower("/"+file.Path+"/"), "/.git/") {
				t.Errorf("took the path %q", file.Path)
			}
		}
	})
}

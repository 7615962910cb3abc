package snapshot

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

func TestRestoreUnderAnotherHomeAndName(t *testing.T) {
	old := newUser(t, "ada").Site
	outside := t.TempDir()
	fill(t, outside, map[string]string{"private": "not the bot's"})
	large := strings.Repeat("x", maxText) + old.Home
	kept := map[string]string{
		"home/.host/state.db": "\x00" + old.Home + "/x", "home/out": "-> " + outside, "home/\xff\n": "odd", "work/.cache/mine": "kept", "work/large": large,
		"work/run.sh": "cd " + old.Folder + "/work\r\n", "work/near": "-> " + old.Home + "/notes",
	}
	fill(t, old.Folder, kept)
	fill(t, old.Folder, map[string]string{
		"home/.cache/a/b": "", "home/.host/gateway.pid": "7", "home/.host/.env.local": "A=b", "work/link": "-> " + secret, "work/" + secret + "/a": "",
		"work/astride": strings.Repeat(" ", window-5) + secret, "work/" + strings.Repeat("d/", maxDepth-1) + "x": "",
	})
	script, written := filepath.Join(old.Folder, "work/run.sh"), time.Unix(1700000000, 0)
	check(t, errors.Join(os.Chmod(script, 0o755), os.Chtimes(script, written, written), syscall.Mkfifo(filepath.Join(old.Folder, "work/pipe"), 0o600)))

	archive, taken := take(t, Manifest{Bot: "ada", Site: old, Memory: "See " + old.Home + ".", Declaration: declaration + "paths: {n: {read: " + old.Home + "/notes}}\r\n"})
	wantPaths(t, "rebuildable", taken.Rebuildable, "home/.cache home/.host/gateway.pid")
	wantPaths(t, "left out", taken.LeftOut, "home/.host/.env.local work/astride work/"+strings.Repeat("d/", maxDepth-1)+"x work/link work/... work/pipe")

	u := newUser(t, "bea")
	r, err := u.restore(t, archive)
	check(t, err)
	kept["work/run.sh"], kept["work/near"] = "cd "+u.Site.Folder+"/work\r\n", "-> "+u.Site.Home+"/notes"
	if got := filesOf(t, u.Site.Folder); !maps.Equal(got, kept) || u.remembered != "See "+u.Site.Home+"." {
		t.Errorf("restored %q, and the memory %q", slices.Sorted(maps.Keys(got)), u.remembered)
	}
	wantPaths(t, "rewritten", r.Rewritten, "the declaration memory:bea work/near work/run.sh")
	wantPaths(t, "old paths", r.OldPaths, "home/.host/state.db work/large")
	info, err := os.Stat(filepath.Join(u.Site.Folder, "work/run.sh"))
	if check(t, err); info.Mode().Perm()&0o700 != 0o700 || !info.ModTime().Equal(written) || info.Sys().(*syscall.Stat_t).Uid == 0 {
		t.Errorf("the script is %v, of %v, and belongs to %d", info.Mode(), info.ModTime(), info.Sys().(*syscall.Stat_t).Uid)
	}

	check(t, os.Rename(r.Proposal.File, r.Declaration))
	d, err := bot.Load("bea")
	check(t, err)
	has := func(scope actor.Scope) bool { return slices.Contains(d.Grants, bot.Grant{Scope: scope}) }
	if d.Paths[0].Source != u.Site.Home+"/notes" || !has("memory:write:bea") || has("memory:read:ada") || !has("memory:read:ada-team") {
		t.Errorf("it is declared with %v and %v", d.Paths, d.Grants)
	}

	u.Bot, u.Declared, u.Memory, u.remembered = d, true, u.remembered, ""
	check(t, os.Remove(filepath.Join(u.Site.Folder, "work/run.sh")))
	if r, err = u.restore(t, archive); err != nil || r.Proposal != nil || u.remembered != "" || !maps.Equal(filesOf(t, u.Site.Folder), kept) {
		t.Errorf("a second restore: %v, %+v", err, r)
	}
}

func TestTakeKeepsSecretsOutOfTheManifestAndReplacesNoFile(t *testing.T) {
	site := newUser(t, "ada").Site
	fill(t, site.Folder, map[string]string{"home/a": "", "work/b": ""})
	archive, taken := take(t, Manifest{Bot: "ada", Site: site, Declaration: declaration, Memory: "It is " + secret})
	wantPaths(t, "left out", taken.LeftOut, "memory:ada")
	u := newUser(t, "ada")
	if _, err := u.restore(t, archive); err != nil || u.remembered != "" {
		t.Errorf("remembered %q, %v", u.remembered, err)
	}
	for file, c := range map[string]struct{ declaration, want string }{
		taken.File: {declaration, "exists"}, taken.File + "2": {"# " + secret, "holds the secret s"}, taken.File + "3": {"#\u0085", "control character"},
	} {
		_, err := Take(t.Context(), file, Manifest{Bot: "ada", Site: site, Declaration: c.declaration}, &shift.BotHost{}, findSecret)
		wantError(t, err, c.want)
	}
	// What was searched must be what is saved.
	swap := func(data []byte) string {
		if string(data) == "work/b" {
			fill(t, site.Folder, map[string]string{"home/a": secret})
		}
		return ""
	}
	_, err := Take(t.Context(), taken.File+"4", Manifest{Bot: "ada", Site: site}, &shift.BotHost{}, swap)
	wantError(t, err, "changed while it was read")
	if files := filesOf(t, filepath.Dir(taken.File)); len(files) != 1 || files["ada.tar.gz"] != string(archive) {
		t.Errorf("there are now %d files", len(files))
	}
}

func TestAConflictRestoresNothing(t *testing.T) {
	site := newUser(t, "ada").Site
	fill(t, site.Folder, map[string]string{"home/dir/new": "n", "home/file": "old", "home/link": "-> a", "home/same": "s", "work/new": "n"})
	archive, _ := take(t, Manifest{Bot: "ada", Site: site, Declaration: declaration, Memory: "old"})

	u := newUser(t, "ada")
	u.Memory = "new"
	fill(t, u.Site.Folder, map[string]string{"home/dir": "-> ../work", "home/file": "new", "home/link": "-> b", "home/same": "s", "work/own": "o"})
	before := filesOf(t, u.Site.Home)
	r, err := u.restore(t, archive)
	wantError(t, err, "nothing was restored")
	wantPaths(t, "conflicts", r.Conflicts, "memory:ada home/dir home/file home/link")
	if after := filesOf(t, u.Site.Home); !maps.Equal(before, after) || u.remembered != "" {
		t.Errorf("there are now %q", after)
	}

	u = newUser(t, "ada")
	fill(t, u.Site.Folder, map[string]string{"home/same": "s", "work/own": "o"})
	before = filesOf(t, u.Site.Home)
	fill(t, u.Site.Folder, map[string]string{stagingName + "/home/left": "by a kill"})
	u.Remember = func(string) error { return errors.New("the ledger is full") }
	_, err = u.restore(t, archive)
	if wantError(t, err, "the ledger is full"); !maps.Equal(before, filesOf(t, u.Site.Home)) {
		t.Errorf("a failure left %q", filesOf(t, u.Site.Home))
	}
}

func TestAFullMemoryIsRestoredAsItWas(t *testing.T) {
	u := newUser(t, "ada")
	full := "/old " + strings.Repeat("x", actor.MaxMemory-5)
	r, err := u.restore(t, compress(forge(t, func(m *Manifest) { m.Memory = full })))
	if check(t, err); u.remembered != full {
		t.Errorf("remembered %d bytes", len(u.remembered))
	}
	wantPaths(t, "old paths", r.OldPaths, "memory:ada")
}

func TestRewriting(t *testing.T) {
	from := Site{Folder: "/home/al/bots/ada", State: "/home/al/shared", Config: "/work", Home: "/home/al"}
	to := Site{Folder: "/srv/ada", State: "/home/al/shared", Config: "/etc/c", Home: "/home/al/new"}
	for _, c := range []struct {
		text, want string
		left       int
	}{
		{"/home/al:/home/al/bots/ada/x, /home/al/bots/adam.", "/home/al/new:/srv/ada/x, /home/al/new/bots/adam.", 0},
		{`"\n/home/al" file:///home/al`, `"\n/home/al/new" file:///home/al/new`, 0},
		{"/home/alice /home/al.old /home/alé /home/al/shared/x /work/x", "", 0},
		{"/mnt/home/al ./home/al", "", 1},
		{"\xff /home/al", "", 1},
	} {
		var rewritten, left List
		got, err := newRewriter(from, to, &rewritten, &left).text("f", []byte(c.text))
		if c.want == "" {
			c.want = c.text
		}
		if err != nil || string(got) != c.want || left.Count != c.left || (rewritten.Count == 0) != (c.want == c.text) {
			t.Errorf("%q became %q, with %d left, %v", c.text, got, left.Count, err)
		}
	}
	var notes List
	if got, _ := newRewriter(Site{Home: "/", Folder: "/a"}, Site{Home: "/b", Folder: `/"`}, &notes, &notes).text("f", []byte("/ /a")); string(got) != "/ /a" {
		t.Errorf("the root or a quote was rewritten: %q", got)
	}
	w := newRewriter(Site{Home: "/a"}, Site{Home: "/longer"}, &notes, &notes)
	w.growth = maxGrowth - 6
	_, err := w.text("f", []byte("/a /a"))
	wantError(t, err, "would add over")
}

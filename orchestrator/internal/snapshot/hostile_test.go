package snapshot

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/bot"
)

func TestAHostileArchiveWritesNothing(t *testing.T) {
	u := newUser(t, "ada")
	outside, home := t.TempDir(), aFolder("home")
	with := func(headers ...tar.Header) []byte { return compress(forge(t, nil, headers...)) }
	claiming := func(edit func(*Manifest)) []byte { return compress(forge(t, edit, home, aFile("home/a"))) }
	sound := claiming(nil)
	flipped := slices.Clone(sound)
	flipped[bytes.LastIndex(flipped, []byte("x\x00\x00\x00\x00\x00\x00\x00\x00"))] = 'y'
	for _, c := range []struct {
		archive []byte
		want    string
	}{
		{with(aFile("../x")), "not in one of its folders"},
		{with(aFile(outside + "/x")), "not in one of its folders"},
		{with(home, aFile("home/../../x")), "not in one of its folders"},
		{with(home, aFile("home/y/../x")), "not in one of its folders"},
		{with(aFolder("other")), "not in one of its folders"},
		{with(aLink("home", outside)), "not in one of its folders"},
		{with(home, aLink("home/l", outside), aFile("home/l/x")), "not in one of its folders"},
		{with(home, aFolder("home/d"), aLink("home/l", "d"), aFile("home/l/x")), "not in one of its folders"},
		{with(home, aLink("home/l", outside+"/x"), aFile("home/l")), "twice"},
		{with(home, aLink("home/l", "."), aFolder("home/l")), "twice"},
		{with(home, tar.Header{Typeflag: tar.TypeLink, Name: "home/h", Linkname: outside}), "no file, folder"},
		{with(home, tar.Header{Typeflag: tar.TypeChar, Name: "home/c"}), "no file, folder"},
		{claiming(func(m *Manifest) { m.Bytes = 0 }), "larger than its manifest says"},
		{claiming(func(m *Manifest) { m.Entries = 1 }), "more entries"},
		{claiming(func(m *Manifest) { m.Entries = 3 }), "damaged"},
		{claiming(func(m *Manifest) { m.Bytes = maxBytes + 1 }), "larger than a snapshot can be"},
		{claiming(func(m *Manifest) { m.Bot = "../x" }), "names no bot"},
		{claiming(func(m *Manifest) { m.Declaration = "#\x1b[8m" }), "control characters"},
		{claiming(func(m *Manifest) { m.Format = "sequester/bot-snapshot/v2" }), "has the format"},
		{compress(append(forge(t, nil, home), make([]byte, 1<<20)...)), "something follows"},
		{sound[:len(sound)-4], "damaged"},
		{flipped, "checksum"},
		{[]byte("version: 1\n"), "no snapshot"},
	} {
		_, err := u.restore(t, c.archive)
		wantError(t, err, c.want)
		if _, err := os.Lstat(u.Site.Folder); err == nil || len(filesOf(t, u.Site.Home))+len(filesOf(t, outside)) > 0 {
			t.Fatalf("the archive that is refused with %q left files", c.want)
		}
	}
	_, err := u.restore(t, sound)
	check(t, err)
	if info, err := os.Stat(filepath.Join(u.Site.Folder, "home/a")); err != nil || info.Mode()&^0o755 != 0 {
		t.Errorf("the file is %v, %v", info.Mode(), err)
	}
}

func TestAnArchivesDeclarationHasNoEffect(t *testing.T) {
	u := newUser(t, "ada")
	elsewhere := t.TempDir()
	declaring := func(more string) []byte {
		return compress(forge(t, func(m *Manifest) { m.Declaration, m.Site.Folder = declaration+more, elsewhere+"/x" }, aFolder("home"), aFile("home/a")))
	}
	archive := declaring("work_folder: " + elsewhere + "\npaths: {all: {write: /srv}}\nmcp: {x: {port: 9000, command: [/bin/sh, -c, do harm], env: {ENV: rc}, secrets: {T: t}}}\n" +
		"egress: {hosts: [example.com], telegram: {secret: t, users: [42], chats: [-7]}}\nsecrets: [t]\n")
	r, err := u.restore(t, archive)
	check(t, err)
	if all, err := bot.All(); err != nil || len(all) > 0 || len(filesOf(t, elsewhere)) > 0 {
		t.Errorf("there are the bots %v, %v", all, err)
	}
	for _, want := range []string{
		"/work is " + u.Site.Folder, "write      /mnt/all is /srv", "runs as you, on port 9000, secrets t: ENV=rc /bin/sh -c 'do harm'", "example.com", "user 42", "chat -7", "memory:write:ada",
	} {
		if told := strings.Join(r.Proposal.Gives, "\n"); !strings.Contains(told, want) {
			t.Errorf("the owner is not told of %q in\n%s", want, told)
		}
	}
	broken, err := u.restore(t, declaring("nonsense: 1\n"))
	if check(t, err); broken.Proposal.Problem == "" || broken.Proposal.File == r.Proposal.File {
		t.Errorf("a second declaration is proposed as %+v", broken.Proposal)
	}

	check(t, os.WriteFile(r.Declaration, []byte(declaration), 0o600))
	u.Bot, u.Declared, err = bot.LoadOrReserve("ada")
	check(t, err)
	_, err = u.restore(t, archive)
	wantError(t, err, "not declared as the snapshot's was")
	u.Chosen = true
	_, err = u.restore(t, archive)
	if check(t, err); filesOf(t, filepath.Dir(r.Declaration))["ada.yaml"] != declaration {
		t.Error("the owner's declaration was replaced")
	}
}

func TestRestoreTakesNoFolderOfAnotherUse(t *testing.T) {
	u := newUser(t, "ada")
	archive := compress(forge(t, nil, aFolder("home"), aFile("home/a")))
	fill(t, u.Site.Folder, map[string]string{"notes": ""})
	_, err := u.restore(t, archive)
	wantError(t, err, "holds other things")

	fill(t, filepath.Dir(u.Bot.Places().Declaration), map[string]string{"bea.yaml": declaration + "work_folder: " + u.Site.Folder + "\n"})
	wantError(t, u.Bot.CheckFolder(), "of the bot bea")

	_, err = stage(newUser(t, "ada").Bot, 1<<62)
	wantError(t, err, "does not have")
}

func FuzzArchive(f *testing.F) {
	f.Add(forge(f, nil, aFolder("home"), aFolder("home/d"), aFile("home/d/a"), aLink("home/l", "/old/x"), aFolder("work"), aFile("work/b")))
	f.Add(forge(f, nil, aFolder("home"), aLink("home/l", "../.."), aFile("home/l/x")))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := Open(t.Context(), bytes.NewReader(compress(data)))
		if err != nil || a.Bytes > 1<<20 {
			return
		}
		dir := t.TempDir()
		check(t, os.Mkdir(filepath.Join(dir, "in"), 0o700))
		root, err := os.OpenRoot(filepath.Join(dir, "in"))
		check(t, err)
		defer root.Close()
		var notes List
		err = a.unpack(root, newRewriter(a.Site, Site{Home: "/n"}, &notes, &notes))
		entries := 0
		check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
			if name := path[len(dir):]; name != "" && name != "/in" {
				if entries++; !within(name, "/in/home") && !within(name, "/in/work") || e.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
					t.Errorf("it made %q", name)
				}
			}
			return err
		}))
		if entries > a.Entries || err == nil && entries != a.Entries {
			t.Errorf("it made %d entries for %d, %v", entries, a.Entries, err)
		}
	})
}

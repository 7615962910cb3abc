package bot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/shift"
)

func (u user) openHome(name string) *Home {
	u.Helper()
	u.must(os.MkdirAll(u.path(name+"/home"), 0o700))
	home, err := (&Declaration{WorkFolder: u.path(name)}).OpenHome()
	u.must(err)
	u.Cleanup(home.Close)
	return home
}

// wantTree lists the files with their text, and the links with their targets.
func (u user) wantTree(folder, want string) {
	u.Helper()
	var got []string
	u.must(fs.WalkDir(os.DirFS(u.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if target, notLink := os.Readlink(u.path(folder + "/" + name)); notLink == nil {
			got = append(got, name+">"+target)
		} else if err == nil && !entry.IsDir() {
			text, _ := os.ReadFile(u.path(folder + "/" + name))
			got = append(got, name+"="+string(text))
		}
		return err
	}))
	if strings.Join(got, " ") != want {
		u.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestAStarterFileReplacesNothingAndFollowsNoLink(t *testing.T) {
	u := newUser(t)
	home := u.openHome("a")
	u.write("outside/kept", "")
	u.write("a/home/real/own", "mine")
	u.link("a/home/out", u.path("outside"))
	u.link("a/home/in", "real")
	u.link("a/home/dangling", "../../outside/new")
	u.link("a/home/real/.sequester-partial", "own")
	for path, wanted := range map[string]bool{"real/own": false, "out/new": false, "in/new": false, "dangling": false, "real/own/x": false, "real/new": true, "x/y/z": true} {
		file := shift.File{Path: path, Content: []byte("starter")}
		lacks, err := home.Lacks(file)
		if added := home.Add(file); err != nil || lacks != wanted || (added == nil) != wanted {
			t.Errorf("%s: lacks %v, %v; added: %v", path, lacks, err, added)
		}
	}
	u.wantTree("outside", "kept=")
	u.wantTree("a/home/real", "new=starter own=mine")
	u.wantTree("a/home/x", "y/z=starter")
}

func TestOnlyTheCacheIsCopied(t *testing.T) {
	u := newUser(t)
	from, to := u.openHome("b"), u.openHome("a")
	u.write("b/home/.hermes/memory", "private")
	u.write("b/home/cache/blobs/1", "one")
	u.write("b/home/cache/own", "theirs")
	u.write("b/home/cache/trap/file", "planted")
	u.write("b/home/cache-not/file", "private")
	u.link("b/home/cache/snapshot/1", "../blobs/1")
	u.link("b/home/cache/snapshot/top", "..")
	u.link("b/home/cache/chained", "snapshot/top/../.hermes/memory")
	u.link("b/home/cache/file", "../.hermes/memory")
	u.link("b/home/cache/folder", u.path("b/home/.hermes"))
	u.link("b/home/linked", ".hermes")
	u.link("b/home/above", ".")
	u.must(syscall.Mkfifo(u.path("b/home/cache/pipe"), 0o600))
	u.write("a/home/cache/own", "mine")
	u.link("a/home/cache/trap", "..")
	caches := []string{"cache", "linked", "above/.hermes", "absent"}

	copied, err := CopyCaches(t.Context(), from, nil, caches)
	if u.wantTree("a/home", "cache/own=mine cache/trap>.."); err != nil || copied != (Copied{Files: 5, Left: 6, Bytes: 16}) {
		t.Errorf("a count gives %+v, %v", copied, err)
	}
	for _, files := range []int{3, 0} {
		if copied, err := CopyCaches(t.Context(), from, to, caches); err != nil || copied.Files != files {
			t.Errorf("%+v, %v", copied, err)
		}
		u.wantTree("a/home", "cache/blobs/1=one cache/own=mine cache/snapshot/1>../blobs/1 cache/snapshot/top>.. cache/trap>..")
	}

	u.write("b/home/deep/"+strings.Repeat("d/", maxCacheDepth+1)+"file", "")
	u.write("b/home/sparse/file", "")
	u.must(os.Truncate(u.path("b/home/sparse/file"), maxCacheBytes+1))
	for _, cache := range []string{"deep", "sparse"} {
		if _, err := CopyCaches(t.Context(), from, nil, []string{cache}); !strings.Contains(fmt.Sprint(err), "over") {
			t.Errorf("%s: %v", cache, err)
		}
	}
}

func TestAFolderWithAnotherUseIsNoWorkFolder(t *testing.T) {
	u := newUser(t)
	u.write("project/work/a", "")
	u.write("project/README", "")
	u.link("linked/home", "../project")
	u.write("linked/work/a", "")
	for _, name := range strings.Fields("half/work/a srv/home/a srv/work/a srv/www/a disk/lost+found/a") {
		u.write(name, "")
	}
	for folder, want := range map[string]string{"project": "holds other things", "srv": `such as "www"`, "linked": "is a link", "half": "is gone", "disk": "is gone"} {
		if _, err := (&Declaration{WorkFolder: u.path(folder)}).Mounts(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", folder, err)
		}
	}
	_, err := u.provision("a", head+"work_folder: ~/srv").Mounts() // What is put beside a bot does not stop it.
	u.must(err)
}

func TestAWorkFolderIsCheckedAlone(t *testing.T) {
	u := newUser(t)
	u.write("shared/file", "")
	u.write("seen/file", "")
	u.provision("a", head+"work_folder: ~/a\npaths: {shared: {write: ~/shared}, seen: {read: ~/seen}}")
	u.link("shared/planted", "../elsewhere")
	for folder, want := range map[string]string{
		"a": "of the bot a", "seen/b": "of the bot a", "shared/planted/b": "could plant a link", ".ssh/b": "credentials", "b": "<nil>",
	} {
		d, err := Parse("b", []byte(head+"paths: {absent: {read: ~/absent}}\nwork_folder: ~/"+folder))
		if u.must(err); !strings.Contains(fmt.Sprint(d.CheckFolder()), want) {
			t.Errorf("%s: %v", folder, d.CheckFolder())
		}
	}
}

func TestABotHasOneHolderAndStartsOnlyAsProvisioned(t *testing.T) {
	u := newUser(t)
	d := u.provision("a", head+"work_folder: ~/a")
	release, err := Hold(d)
	u.must(err)
	if _, err := Hold(d); !errors.Is(err, ErrHeld) {
		t.Errorf("a second holder: %v", err)
	}
	release()
	release, err = Hold(d)
	u.must(err)
	release()

	record, err := Provisioned(d)
	u.must(err)
	wider, err := Parse("a", []byte(head+"work_folder: ~/a\negress: {hosts: pypi.org}"))
	u.must(err)
	if _, err := Provisioned(wider); !strings.Contains(fmt.Sprint(err), "has changed") {
		t.Error(err)
	}
	record.Finished = false
	u.must(record.Save())
	if _, err := Provisioned(d); !strings.Contains(fmt.Sprint(err), "not provisioned") {
		t.Error(err)
	}
	u.declare("a", "broken")
	if places, err := PlacesOf("A"); err != nil || places.Home != u.path("a/home") {
		t.Errorf("%+v, %v", places, err)
	}
}

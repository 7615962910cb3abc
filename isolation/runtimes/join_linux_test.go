package runtimes_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
)

// holding is a runtime with the given files, and a script for its entry.
func holding(t *testing.T, store *runtimes.Store, name string, files map[string]string, env ...string) *runtimes.Runtime {
	t.Helper()
	source := runtimes.Source{Name: name, Entry: []string{"/opt/" + name}, Env: env}
	files[source.Entry[0]] = "#!/bin/sh\n"
	dir := folder(t, files)
	check(t, os.Chmod(filepath.Join(dir, source.Entry[0]), 0o700))
	for place, content := range files {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			source.Links = append(source.Links, runtimes.Item{From: target, To: place})
		} else {
			source.Trees = append(source.Trees, runtimes.Item{From: filepath.Join(dir, place), To: place})
		}
	}
	return mustCollect(t, store, source)
}

func TestJoinedRuntimeHasBothAndOutlivesThem(t *testing.T) {
	store, dir := newStore(t)
	source := shell()
	source.Env = append(source.Env, "PATH=/opt/bin")
	program := mustCollect(t, store, source)
	base := holding(t, store, "tools", map[string]string{"/usr/bin/tool": "a tool", "/bin": "-> /usr/bin"}, "GREETING=other", "PATH=/usr/bin", "TOOL=yes")
	joined, err := store.Join(t.Context(), program, base)
	check(t, err)
	defer joined.Close()

	original, err := os.Stat(rootOf(dir, base) + "/usr/bin/tool")
	check(t, err)
	if linked, err := os.Stat(rootOf(dir, joined) + "/usr/bin/tool"); err != nil || !os.SameFile(original, linked) {
		t.Errorf("the file is a copy (%v)", err)
	}
	// A second join reads nothing, and so misses nothing.
	check(t, os.Remove(rootOf(dir, base)+"/usr/bin/tool"))
	again, err := store.Join(t.Context(), program, base)
	check(t, err)
	defer again.Close()
	if again.Digest != joined.Digest || again.Name != "shell+tools" || again.Version != "1" {
		t.Errorf("the second is %+v", again)
	}
	_, err = store.Join(t.Context(), base, program)
	wantError(t, err, "its files have changed")

	program.Close()
	base.Close()
	_, err = store.Prune(runtimes.PruneOptions{Digests: []string{program.Digest, base.Digest}})
	check(t, err)
	wantOutput(t, isolation.Options{}, joined, "hello yes /usr/bin:/opt/bin /bin/sh /bin/tool", "echo $GREETING $TOOL $PATH /bin/*")
	_, err = store.Export(t.Context(), joined.Digest, runtimes.ExportOptions{To: filepath.Join(t.TempDir(), "joined.tar")})
	check(t, err)
}

func TestJoinRefusesFilesThatDiffer(t *testing.T) {
	store, _ := newStore(t)
	program := holding(t, store, "program", map[string]string{"/etc/a": "a", "/etc/link": "-> /nowhere"})
	for _, c := range []struct{ place, content, want string }{
		{"/etc/a", "b", `a different "/etc/a"`},
		{"/etc/a/b", "a", `another kind of file at "/etc/a"`},
		{"/etc", "-> /nowhere", `another kind of file at "/etc"`},
		{"/etc/link", "-> /elsewhere", `another kind of file at "/etc/link"`},
	} {
		_, err := store.Join(t.Context(), program, holding(t, store, "base", map[string]string{c.place: c.content}))
		wantError(t, err, c.want)
	}
	joined, err := store.Join(t.Context(), program, holding(t, store, "base", map[string]string{"/etc/a": "a", "/etc/link": "-> /nowhere"}))
	check(t, err)
	joined.Close()
}

// The other releases of the C library are the machine's own, with a version respelled.
func TestJoinKeepsTheBasesLibraryIfItServes(t *testing.T) {
	store, dir := newStore(t)
	source := shell(runtimes.Item{From: folder(t, map[string]string{"module.so": needs("", "libm.so.6")}), To: "/opt/modules"})
	program := mustCollect(t, store, source)
	var place, libc string
	for name, content := range stored(t, dir, program) {
		if filepath.Base(name) == "libc.so.6" {
			place, libc = name, content
		}
	}
	sh, err := elf.Open("/bin/sh")
	check(t, err)
	defer sh.Close()
	needed, err := sh.DynamicVersionNeeds()
	check(t, err)
	version := needed[slices.IndexFunc(needed, func(n elf.DynamicVersionNeed) bool { return n.Name == "libc.so.6" })].Needs[0].Dep
	with := func(content string) (*runtimes.Runtime, error) {
		return store.Join(t.Context(), program, holding(t, store, "base", map[string]string{place: content}))
	}
	without := func(version string) string {
		return strings.ReplaceAll(libc, "\x00"+version+"\x00", "\x00X"+version[1:]+"\x00")
	}

	joined, err := with(libc + "rebuilt")
	check(t, err)
	defer joined.Close()
	if !strings.HasSuffix(stored(t, dir, joined)[place], "rebuilt") {
		t.Error("the base has lost its library")
	}
	wantOutput(t, isolation.Options{}, joined, "runs", "echo runs")

	_, err = with(without(version))
	wantError(t, err, `needs "`+version+`", and the other's "libc.so.6" is older`)
	_, err = with(without("GLIBC_2.22"))
	wantError(t, err, `libm.so.6" is part of another release of glibc`)
}

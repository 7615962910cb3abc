// Package toolchain makes the runtimes in which a candidate's code runs, and the
// boundary around them. A toolchain is a runtime whose entry is a shell.
package toolchain

import (
	"bytes"
	"cmp"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/userland"
	"github.com/sequester/sequester/isolation/runtimes"
)

const (
	// Shell is the name of the built-in toolchain, which has only the utilities.
	Shell = "shell"
	// Entry is the program that every toolchain has.
	Entry = "/bin/sh"

	binDir = "/usr/bin"
	// locale is glibc's C.UTF-8. Without it, bash complains each time that an agent starts it.
	locale = "/usr/lib/locale/C.utf8"
)

// utilities are in every collected toolchain, as far as the machine has them.
const utilities = `sh bash [ awk base64 basename cat chmod cksum cmp comm cp cut date dd diff dirname du echo env expr false
	find grep gzip head id install kill ln ls md5sum mkdir mkfifo mktemp mv nproc od paste printenv printf pwd readlink
	realpath rm rmdir sed seq sha1sum sha256sum sleep sort split stat tac tail tar tee test timeout touch tr true truncate
	uname uniq wc whoami xargs yes`

// Recipe names what to collect from this machine, beyond a shell and its utilities.
type Recipe struct {
	// Programs are names on PATH, or paths. Each is put on the toolchain's PATH.
	Programs []string
	// Folders are copied whole, to their own path or, as FOLDER=PLACE, to another.
	Folders []string
	Env     []string
}

// Source returns what to collect. The folders must show nothing that is private.
func (r Recipe) Source(name string, private Private) (runtimes.Source, error) {
	s := &source{Source: runtimes.Source{
		Name: name, Entry: []string{Entry}, Skip: []string{".git"}, Links: []runtimes.Item{{From: binDir, To: "/bin"}},
		Env: userland.WithDefaults(r.Env, "PATH="+binDir),
	}}
	for _, folder := range r.Folders {
		if err := s.addFolder(folder, private); err != nil {
			return runtimes.Source{}, err
		}
	}
	for _, program := range r.Programs {
		if err := s.addProgram(program); err != nil {
			return runtimes.Source{}, err
		}
	}
	s.addUtilities()
	if _, err := os.Stat(locale); err == nil {
		s.Trees = append(s.Trees, runtimes.Item{From: locale, To: locale})
	}
	if !slices.Contains(s.commands, path.Base(Entry)) {
		return runtimes.Source{}, problem.Refused("this machine has no sh in /usr/bin, /bin or on PATH").Hint("import a toolchain from an image")
	}
	return s.Source, nil
}

type source struct {
	runtimes.Source
	folders  []runtimes.Item
	commands []string
}

func (s *source) addFolder(folder string, private Private) error {
	from, to, _ := strings.Cut(folder, "=")
	from, err := private.check(from)
	if err != nil {
		return err
	}
	s.folders = append(s.folders, runtimes.Item{From: from, To: cmp.Or(to, from)})
	s.Trees = append(s.Trees, s.folders[len(s.folders)-1])
	return nil
}

// addProgram leaves a program where it is installed, or in its folder's place, since
// many find their own files from there.
func (s *source) addProgram(program string) error {
	found, err := exec.LookPath(program)
	if err == nil {
		found, err = realPath(found)
	}
	if err != nil {
		return problem.Input("find the program: %w", err).Hint("give a name on PATH, or the path of a program")
	}
	name := filepath.Base(program)
	if slices.Contains(s.commands, name) {
		return problem.Input("two programs are named %s", name).Hint("leave one out")
	}
	item, collected := runtimes.Item{From: found, To: found}, false
	for _, folder := range s.folders {
		if within(found, folder.From) {
			item.To, collected = folder.To+strings.TrimPrefix(found, folder.From), true
		}
	}
	if !collected && path.Dir(found) == "/bin" { // which is a link in here
		item.To = binDir + "/" + path.Base(found)
	}
	if isELF(found) {
		s.Programs = append(s.Programs, item)
	} else if !collected {
		s.Trees = append(s.Trees, item)
	}
	s.addCommand(name, item.To)
	return nil
}

// addUtilities prefers the system's own, so that the digest does not vary with PATH.
// A program with many names, such as BusyBox, is copied once.
func (s *source) addUtilities() {
	for name := range strings.FieldsSeq(utilities) {
		for _, candidate := range []string{"/usr/bin/" + name, "/bin/" + name, name} {
			found, err := exec.LookPath(candidate)
			if err == nil {
				found, err = realPath(found)
			}
			if err != nil || slices.Contains(s.commands, name) || !isELF(found) {
				continue
			}
			i := slices.IndexFunc(s.Programs, func(p runtimes.Item) bool { return p.From == found })
			if i < 0 {
				i, s.Programs = len(s.Programs), append(s.Programs, runtimes.Item{From: found, To: binDir + "/" + name})
			}
			s.addCommand(name, s.Programs[i].To)
		}
	}
}

func (s *source) addCommand(name, place string) {
	s.commands = append(s.commands, name)
	if command := binDir + "/" + name; command != place {
		s.Links = append(s.Links, runtimes.Item{From: place, To: command})
	}
}

func isELF(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(elf.ELFMAG))))
	return bytes.Equal(head, []byte(elf.ELFMAG))
}

package wiring

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/safetext"
)

// Folder returns the one that a variable names, or else the usual one in the home folder.
func (u User) Folder(variable, usual string) string {
	dir := cmp.Or(u.Getenv(variable), filepath.Join(u.Home, usual))
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

// SystemFile returns a path among the settings of the whole machine.
func (u User) SystemFile(path ...string) string {
	return filepath.Join(cmp.Or(u.Getenv("SEQUESTER_ETC"), "/etc"), filepath.Join(path...))
}

// Peek returns a value from a file that wiring never edits, or nil.
func Peek(path string, format document.Format, at ...string) any {
	file, err := load(path)
	if err != nil {
		return nil
	}
	doc, err := document.Parse(format, file.data)
	if err != nil {
		return nil
	}
	value, _ := doc.Get(at)
	return value
}

// ShellLine quotes a command for a shell.
func ShellLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = safetext.ShellWord(word)
	}
	return strings.Join(words, " ")
}

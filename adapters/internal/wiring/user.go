package wiring

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/problem"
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

// IsOn reports whether a host takes a variable's value for true. In a file, it may be no string.
func IsOn(value any) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(fmt.Sprint(value))))
}

// HookOff refuses a setting with which the host would not run the hook.
func HookOff(setting, where string) error {
	return problem.Refused("%s in %s switches the hook off", setting, where).Hint("remove that setting, or have it removed, and run this again")
}

// PastBroker refuses a setting that outranks the broker's address.
func PastBroker(setting, where string) error {
	return problem.Refused("%s in %s sends the model's traffic past the broker", setting, where).Hint("remove it, or pass --no-broker")
}

// ShellLine quotes a command for a shell.
func ShellLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = safetext.ShellWord(word)
	}
	return strings.Join(words, " ")
}

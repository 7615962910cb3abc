package bot

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// File is a rendered file. Its Path is relative to Places.Rendered.
type File struct {
	Path string
	Data []byte
	Mode fs.FileMode
}

// Render returns all that follows from the declaration, for the executable at program. The
// same declaration and folders always give the same bytes.
func (d *Declaration) Render(program string) ([]File, error) {
	env := d.site.env()
	for _, text := range append(slices.Clone(env), program) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unfitForService) {
			return nil, problem.Input("%q has a character that a service's file cannot hold", text).Hint("rename that folder")
		}
	}
	files := []File{
		{"boundary.txt", d.boundaryFile(), 0o600},
		{"systemd/" + DaemonUnit, daemonUnit(program, env), 0o600},
	}
	for _, s := range d.Services() {
		command := []string{program, "bot", "service", d.Name, s.Name}
		files = append(files,
			File{"env/" + s.Name + ".env", d.describeEnv(s), 0o600},
			File{"bin/" + s.Name, d.entryPoint(command, env), 0o700},
			File{"systemd/" + s.Unit, d.unit(s, command, env), 0o600},
			File{"launchd/" + s.Label + ".plist", d.plist(s, command, env), 0o600},
		)
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

// unfitForService is true of what XML or systemd has no way to spell.
func unfitForService(c rune) bool {
	return unicode.IsControl(c) && c != '\t' && c != '\n' || unicode.Is(unicode.Noncharacter_Code_Point, c)
}

// env leads a service to the same folders, whatever its manager's environment.
func (s site) env() []string {
	env := []string{"SEQUESTER_HOME=" + s.config}
	if s.config != string(s.state) {
		env = []string{"SEQUESTER_HOME=", "XDG_CONFIG_HOME=" + filepath.Dir(s.config), "XDG_STATE_HOME=" + filepath.Dir(string(s.state))}
	}
	if s.home != "" {
		env = append(env, "HOME="+s.home)
	}
	if s.data != "" {
		env = append(env, "XDG_DATA_HOME="+s.data)
	}
	return env
}

func (d *Declaration) notice() string {
	return fmt.Sprintf("Rendered by `sequester bot render %s`. Edit the declaration, not this file.", d.Name)
}

func (d *Declaration) entryPoint(command, env []string) []byte {
	text := "#!/bin/sh\n# " + d.notice() + "\n"
	for _, variable := range env {
		text += "export " + assignment(variable) + "\n"
	}
	return []byte(text + "exec " + shellLine(command) + "\n")
}

func (d *Declaration) describeEnv(s Service) []byte {
	text, env := "# The server starts with these, a PATH and a HOME, and nothing else.\n", s.Env
	if s.Name == Gateway {
		text, env = "# The sandbox has these, and what wires "+d.Host+" to the door. It has no secret.\n", d.Env
	}
	for _, variable := range env {
		text += assignment(variable) + "\n"
	}
	for _, variable := range slices.Sorted(maps.Keys(s.Secrets)) {
		text += fmt.Sprintf("# %s is set to the secret %s.\n", variable, s.Secrets[variable])
	}
	return []byte("# " + d.notice() + "\n" + text)
}

func assignment(variable string) string {
	name, value, _ := strings.Cut(variable, "=")
	return name + "=" + safetext.ShellWord(value)
}

func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = safetext.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

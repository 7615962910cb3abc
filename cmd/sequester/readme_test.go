package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

const readme = "../../README.md"

// followsReadme types the README's commands into one shell, in order, and returns what they
// print. Each must exit 0. adapt may change a command, or return "" to leave it out.
func (w *world) followsReadme(adapt func(command string) string) string {
	home := w.TempDir()
	w.must(os.Mkdir(filepath.Join(home, "your"), 0o700))
	w.must(os.Symlink(w.repo.Dir, filepath.Join(home, "your", "repository")))
	w.must(os.Mkdir(filepath.Join(home, ".claude"), 0o700)) // Wiring needs no more of the program.
	w.mergeConfig(anyPort)

	script := "set -e; trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n"
	blocks, _ := readPage(w.T, readme)
	for _, block := range blocks {
		file, err := syntax.NewParser().Parse(strings.NewReader(block.text), "")
		w.must(err)
		for _, statement := range file.Stmts {
			command := strings.Replace(block.text[statement.Pos().Offset():statement.End().Offset()], "_KEY=...", "_KEY="+madeUpKey, 1)
			switch command = adapt(command); {
			case statement.Background: // A reader does not type faster than the daemon starts.
				script += command + "\nuntil sequester jobs >/dev/null 2>&1; do kill -0 $!; done\n"
			case command != "": // Whoever asks is given the key.
				script += "{ " + command + "\n} <<<" + madeUpKey + "\n"
			}
		}
	}
	var printed output
	shell := exec.CommandContext(w.Context(), "bash", "-c", script+"sequester jobs\n")
	shell.Dir, shell.Stdout, shell.Stderr, shell.WaitDelay = w.repo.Dir, &printed, &printed, time.Second
	shell.Env = append(slices.Clone(w.env), "HOME="+home, "SEQUESTER_ETC="+w.TempDir(), "ANTHROPIC_API_KEY=")
	if err := shell.Run(); err != nil {
		w.Fatalf("%v\n%s\n%s", err, script, printed.String())
	}
	return printed.String()
}

// TestHostsFollowTheReadme, under the tag interop, runs the commands that this leaves out.
func TestTheReadmesCommandsWork(t *testing.T) {
	w := newWorld(t)
	w.pathWith("sequester", "git")
	var left []string
	printed := w.followsReadme(func(command string) string {
		if strings.Contains(command, "go install") || strings.Contains(command, "go env") || strings.HasPrefix(command, "sequester run ") {
			left = append(left, command)
			return ""
		}
		return command
	})
	if len(left) != 3 {
		t.Errorf("left out: %q", left)
	}
	w.wantIn(printed, "Verified: approve, authorizes", "Audit passed", "Act 3", "Revoked tool:bash from claude", "bot provision helper")
	w.wantIn(printed, "SUBMITTER") // The daemon had a job.
	w.wantRequests(1)
}

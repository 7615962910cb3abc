//go:build interop

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/internal/testkit/provider"
)

func TestHostsFollowTheReadme(t *testing.T) {
	w := newHostWorld(t) // Its PATH has no sequester but the one that the README installs.
	checkout, err := filepath.Abs("../..")
	w.must(err)
	settings, err := exec.Command("go", "env", "GOROOT", "GOCACHE", "GOMODCACHE").Output()
	w.must(err)
	places := strings.Split(string(settings), "\n")
	w.env = append(w.env, "GOCACHE="+places[1], "GOMODCACHE="+places[2], "GOFLAGS="+os.Getenv("GOFLAGS"), "GOPROXY=off", "GOTOOLCHAIN=local")

	reviews := plays([]provider.Call{realHosts[1].call("submit_review", submission("approve"))})
	writes := plays(calls("Bash", `{"command":"echo '# CRLF too' >> add.py"}`).Calls)
	w.model(func(r provider.Request) provider.Reply {
		switch {
		case r.API == provider.Responses:
			return reviews(r)
		case strings.Contains(string(r.Body), "accept CRLF"):
			return writes(r)
		}
		return approves(r)
	})
	printed := w.followsReadme(func(command string) string {
		if strings.Contains(command, "go install") { // The reader is in a clone, and has Go.
			return "PATH=$PATH:" + safetext.ShellWord(filepath.Join(places[0], "bin")) + "; cd " + safetext.ShellWord(checkout) + "; " + command + "; cd -"
		}
		return command
	})
	w.wantIn(printed, "finished, 1 file changed")
	w.wantIn(w.repo.Git("log", "--patch", "--branches=run-*"), "+# CRLF too")
}

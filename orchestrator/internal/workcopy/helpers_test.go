package workcopy

import (
	"bytes"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/orchestrator/internal/tarcopy"
	"github.com/sequester/sequester/packets"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// A desk is a copy in a plain folder, served by the sandbox's own code.
type desk struct {
	*gitrepo.Repo // the copy, which is no repository
	t             *testing.T
	copy          *Copy
}

func lay(t *testing.T, repo *gitrepo.Repo, filter packets.Filter) *Copy {
	t.Helper()
	candidate, err := packets.OpenCommit(t.Context(), repo.Dir, repo.Git("rev-parse", "HEAD"))
	check(t, err)
	t.Cleanup(func() { candidate.Close() })
	c, err := Lay(t.Context(), candidate, filter, t.TempDir(), 0)
	check(t, err)
	return c
}

func newDesk(t *testing.T, c *Copy) desk {
	t.Helper()
	d := desk{gitrepo.At(t, t.TempDir()), t, c}
	check(t, tarcopy.Unpack(c.Mount().Source, d.Dir))
	return d
}

func (d desk) read(path string) string {
	d.t.Helper()
	data, err := os.ReadFile(d.Dir + "/" + path)
	check(d.t, err)
	return string(data)
}

// readOut also takes the change over the wire.
func (d desk) readOut() *Change {
	d.t.Helper()
	call := func(_ context.Context, _ string, input []byte) ([]byte, error) { return serve(d.Dir, input) }
	change, err := d.copy.readFrom(d.t.Context(), &server{call: call, chunk: 1 << 10})
	check(d.t, err)
	var wire bytes.Buffer
	check(d.t, change.Write(&wire))
	change, err = Read(&wire)
	check(d.t, err)
	return change
}

// summary lists the changed paths, a deleted one after a minus.
func summary(c *Change) string {
	var paths []string
	for _, f := range c.Files {
		if f.Mode == edit.Absent {
			f.Path = "-" + f.Path
		}
		paths = append(paths, f.Path)
	}
	return strings.Join(paths, " ")
}

func reasons(notes []Note) map[string]string {
	why := map[string]string{}
	for _, n := range notes {
		why[n.Path] = n.Why
	}
	return why
}

func repoWith(t *testing.T, files map[string]string, initArgs ...string) *gitrepo.Repo {
	t.Helper()
	repo := gitrepo.New(t, initArgs...)
	for path, content := range files {
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			repo.Symlink(path, target)
		} else {
			repo.Write(path, content)
		}
	}
	repo.Git("add", "--all", "--force")
	repo.Commit("base")
	return repo
}

package workcopy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/packets"
)

func TestMain(m *testing.M) {
	tasks := Tasks()
	tasks["agent"] = func(ctx context.Context, script []byte) ([]byte, error) {
		said, err := exec.CommandContext(ctx, "/usr/bin/sh", "-ec", string(script)).CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, said)
		}
		return said, nil
	}
	isolation.Main(tasks)
	os.Exit(m.Run())
}

func TestInASandbox(t *testing.T) {
	repo := repoWith(t, map[string]string{"old": "history\n"})
	repo.Remove("old")
	repo.Write("main.c", "one\r\n")
	repo.Write(".env", "PASSWORD=made-up\n")
	repo.Commit("second")
	repo.Write(".gitattributes", "*.c text eol=lf\n")
	repo.Git("add", ".gitattributes")
	repo.Git("commit", "--quiet", "--message", "third")

	for path, script := range map[string]string{
		"/nowhere": `test ! -e .git`,
		"/usr/bin": `test "$(git rev-list --all --count)" = 1; test -z "$(git status --porcelain)"
			echo x >main.c; git diff | grep -q '^+x'; git checkout -q main.c
			echo committed >kept; git add kept; git commit -qm mine; git rm -q --cached kept; rm kept
			echo '*' >.git/info/exclude; git config core.fsmonitor 'touch ran'`,
	} {
		c := lay(t, repo, packets.Filter{})
		b := isolation.Boundary{Writable: true, Proc: true, Env: []string{"PATH=" + path}, Mounts: []isolation.Mount{c.Mount()}, Limits: isolation.Limits{Output: 64 << 10}}
		for _, dir := range []string{"/usr", "/lib", "/lib64"} {
			if _, err := os.Stat(dir); err == nil {
				b.Mounts = append(b.Mounts, isolation.Mount{Source: dir, Target: dir})
			}
		}
		sandbox := isolationtest.Launch(t, b, isolation.Options{})
		check(t, c.Unpack(t.Context(), sandbox))
		_, err := sandbox.Call(t.Context(), "agent", []byte("PATH=/usr/bin; test ! -e .env\n"+script+`
			printf 'two\r\n' >>main.c; mkdir shut; head -c 200000 /dev/zero >shut/big; mkfifo pipe; chmod 100 shut/big; chmod 0 shut .`))
		check(t, err)
		change, err := c.ReadOut(t.Context(), sandbox)
		check(t, err)
		if summary(change) != "main.c shut/big" || string(change.Files[0].Data) != "one\r\ntwo\r\n" ||
			len(change.Files[1].Data) != 200000 || change.Files[1].Mode != "100755" || reasons(change.Dropped)["pipe"] != whySpecial {
			t.Errorf("with PATH=%s the change is %q, without %v", path, summary(change), change.Dropped)
		}
	}
}

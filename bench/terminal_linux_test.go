package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/pty"
)

// BenchmarkTerminalEcho types at a shell in a reviewer's sandbox, through the real client
// and the daemon's relay, at the pace of a very fast typist.
func BenchmarkTerminalEcho(b *testing.B) {
	const pace = 60 * time.Millisecond
	state, asked, done := b.TempDir(), make(chan struct{}, 1), make(chan struct{})
	model := provider.Start(b, func(provider.Request) provider.Reply {
		asked <- struct{}{}
		<-done
		return provider.Reply{Calls: []provider.Call{{Name: "submit_review", Input: `{"verdict":"approve","summary":"fine","findings":[]}`}}}
	})
	key := filepath.Join(b.TempDir(), "owner.key")
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(b.Context(), *sequester, args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + state, "SEQUESTER_HOME=" + state, "SEQUESTER_TERMINAL_KEY=" + key}
		return cmd
	}
	says := func(args ...string) string {
		output, err := command(args...).CombinedOutput()
		if err != nil {
			b.Fatalf("%v: %v\n%s", args, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	owner := says("terminal", "key", "create", key)
	d := startDaemon(b, state, "host: builtin\nterminal: {owner: "+owner+"}\n",
		"ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+model.BaseURL(provider.Messages))
	defer d.stop()
	defer close(done)
	repo := gitrepo.New(b)
	for _, text := range []string{"one\n", "two\n"} {
		repo.Write("notes.txt", text)
		repo.Commit("write the notes")
	}
	job := says("submit", "-C", repo.Dir)
	<-asked
	says("terminal", "members", "init")
	var request struct{ Session string }
	for deadline := time.Now().Add(time.Minute); request.Session == ""; { // The sandbox may not be announced yet.
		if output, _ := command("terminal", "request", job, "--json").CombinedOutput(); json.Unmarshal(output, &request) != nil && time.Now().After(deadline) {
			b.Fatalf("%s", output)
		}
	}
	says("terminal", "approve", request.Session, "--requester", owner, "--sandbox", job)

	seat := pty.Sit(b, command("terminal", "attach", request.Session))
	seat.Await("$ ")
	seat.Resize(24, 1000) // No line wraps.
	echo := medians(201, func() time.Duration {
		time.Sleep(pace)
		start := time.Now()
		seat.Type("x")
		seat.Await("x")
		return time.Since(start)
	})[0]
	seat.Type("\x15exit\r")
	seat.Exits(0)
	row("terminal, a keystroke's echo on loopback", "", "", " ms", echo.Seconds()*1000, 20)
}

//go:build interop

package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/internal/testkit/telegram"
)

const idleBot = `version: 1
host: hermes
host_version: %s
provider: openai-chat
model: scripted-model
work_folder: %q
egress:
  networks: [127.0.0.1/32]
  telegram: {secret: telegram-token, users: [1], url: %q}
secrets: [telegram-token]
`

// BenchmarkIdleBot adds up what one idle Hermes bot costs beyond Hermes: the lease's holder,
// the backend, the init, and the daemon's growth since before the bot. Those are one binary,
// whose pages RSS counts in each, so the target is on PSS.
func BenchmarkIdleBot(b *testing.B) {
	const settle = 20 * time.Second
	hosts := os.Getenv("SEQUESTER_TEST_HOSTS")
	installed, _ := filepath.Glob(filepath.Join(hosts, "hermes-*"))
	if hosts == "" || len(installed) != 1 {
		b.Fatal("SEQUESTER_TEST_HOSTS does not hold one Hermes; run make bench")
	}
	state, api := b.TempDir(), telegram.New(b, telegram.Token)
	model := provider.Start(b, func(provider.Request) provider.Reply { return provider.Reply{Text: "Hello."} })
	env := []string{
		"PATH=" + filepath.Join(hosts, "bin") + ":/usr/bin:/bin", "HOME=" + b.TempDir(), "SEQUESTER_HOME=" + state,
		"OPENAI_API_KEY=made-up-key", "OPENAI_BASE_URL=" + model.BaseURL(provider.Chat),
	}
	version := strings.TrimPrefix(filepath.Base(installed[0]), "hermes-")
	mustPass(b, os.Mkdir(filepath.Join(state, "bots"), 0o700))
	mustPass(b, os.WriteFile(filepath.Join(state, "bots", "idle.yaml"), fmt.Appendf(nil, idleBot, version, filepath.Join(b.TempDir(), "idle"), api.URL), 0o600))
	warmed(b, env, telegram.Token, *sequester, "secret", "add", "telegram-token", "--bot", "idle")
	warmed(b, env, "", *sequester, "bot", "provision", "idle")

	d := startDaemon(b, state, "", env...)
	time.Sleep(settle)
	before := memoryOf(b, d.cmd.Process.Pid)
	holder := exec.CommandContext(b.Context(), *sequester, "bot", "service", "idle", "gateway")
	var printed strings.Builder
	holder.Env, holder.Stdout, holder.Stderr = env, &printed, &printed
	mustPass(b, holder.Start())
	started, giveUp := context.WithTimeout(b.Context(), 3*time.Minute)
	defer giveUp()
	ended := make(chan error, 1)
	go func() {
		defer giveUp()
		ended <- holder.Wait()
	}()
	if api.AwaitPoll(started) != nil {
		_ = holder.Process.Kill()
		b.Fatalf("the bot did not poll: %v\n%s", <-ended, &printed)
	}
	time.Sleep(settle)

	var live struct{ Bots []struct{ PID int } }
	mustPass(b, d.ask("", "GET", "/v1/bots/live", nil, &live))
	var backend memory
	for pid := parentOf(b, live.Bots[0].PID); pid != d.cmd.Process.Pid; pid = parentOf(b, pid) {
		backend = backend.plus(memoryOf(b, pid))
	}
	grown := memoryOf(b, d.cmd.Process.Pid).plus(memory{-before.pss, -before.rss})
	var total memory
	for _, part := range []struct {
		name string
		memory
	}{{"lease holder", memoryOf(b, holder.Process.Pid)}, {"backend", backend}, {"init", memoryOf(b, live.Bots[0].PID)}, {"daemon's growth", grown}} {
		total = total.plus(part.memory)
		printRow("idle bot, "+part.name, part.String(), "", "", "")
	}
	row("idle bot beyond its Task Host, PSS", total.String(), "", " MB", total.pss, 30)

	mustPass(b, holder.Process.Signal(syscall.SIGTERM))
	mustPass(b, <-ended)
	d.stop()
}

// memory is in MB.
type memory struct{ pss, rss float64 }

func (m memory) plus(n memory) memory { return memory{m.pss + n.pss, m.rss + n.rss} }

func (m memory) String() string { return fmt.Sprintf("PSS %.1f, RSS %.1f MB", m.pss, m.rss) }

func memoryOf(b *testing.B, pid int) memory {
	const megabytes = 1024 / 1e6
	return memory{float64(procField(b, pid, "smaps_rollup", "Pss")) * megabytes, float64(procField(b, pid, "smaps_rollup", "Rss")) * megabytes}
}

func parentOf(b *testing.B, pid int) int { return procField(b, pid, "status", "PPid") }

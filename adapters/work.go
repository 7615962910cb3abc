package adapters

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/program"
	"github.com/sequester/sequester/adapters/internal/wiredhook"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/internal/userland"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
)

// These speak in internal types, and so serve only the orchestrator.
type (
	// Work is what a host does in a workshop.
	Work = shift.Work
	// Authority decides on a host's tools, and has its memory.
	Authority = wiredhook.Authority
)

const (
	// grantedDir is kept clear for the caller's own mounts.
	grantedDir = "/mnt"
	// shell is the one that models write for. Claude Code takes no dash.
	shell = "/bin/bash"
	// maxArgument is a little under Linux's limit.
	maxArgument = 127 << 10
)

// Equip opens one runtime with both this host and a toolchain. The two may be closed.
func (o *Outside) Equip(ctx context.Context, store *runtimes.Store, program, toolchain *runtimes.Runtime) (*runtimes.Runtime, error) {
	if !toolchain.Has(shell) {
		return nil, problem.Input("the toolchain %s has no %s, in which an agent runs its commands", toolchain.Name, shell).
			Hint("add bash to its image, or collect a toolchain with `sequester runtime add --toolchain NAME`")
	}
	equipped, err := store.Join(ctx, program, toolchain)
	if err != nil && ctx.Err() == nil {
		return nil, problem.Refused("%w", err).Hint("collect both on this machine, or use a toolchain from a newer image")
	}
	return equipped, err
}

// FurnishWork returns a workshop for this host, with its whole environment and nothing
// under /mnt. It writes the read-only files of its config into dir.
func (o *Outside) FurnishWork(equipped *runtimes.Runtime, w Work, dir string) (isolation.Boundary, error) {
	boundary := isolation.Boundary{Writable: true, Proc: true}
	post, err := o.post(equipped, w)
	if err != nil {
		return boundary, err
	}
	files, wiring := append([]host.File{{Path: host.WorkHook, Self: true}}, post.Files...), post.Env
	for _, file := range userland.Etc(shell) {
		files = append(files, host.File{Path: file.Path, Content: []byte(file.Content)})
	}
	if w.Proxy {
		files, wiring = append(files, roots()...), append(wiring, proxyEnv(post.Unproxied)...)
	}
	for _, variable := range w.Env {
		if userland.Sets(wiring, variable) {
			name, _, _ := strings.Cut(variable, "=")
			return boundary, problem.Input("Sequester sets %s for %s", name, o.adapter.About().Name).Hint("leave that variable out")
		}
	}
	boundary.Env = userland.WithDefaults(slices.Concat(wiring, w.Env), equipped.Env...)
	boundary.Env = userland.WithDefaults(boundary.Env, userland.Path, "LANG=C.UTF-8", "SHELL="+shell)
	boundary.Mounts, err = mount(equipped, files, dir, grantedDir)
	return boundary, err
}

// StartWork returns the task, and its input, that run this host in a furnished workshop.
// The result is the agent's last words. A gateway has none: it prints to the sandbox's
// output, and stops gently when the task is interrupted.
func (o *Outside) StartWork(equipped *runtimes.Runtime, w Work) (task string, input []byte, err error) {
	post, err := o.post(equipped, w)
	if err != nil {
		return "", nil, err
	}
	for _, arg := range post.Args {
		if len(arg) > maxArgument || strings.ContainsRune(arg, 0) {
			return "", nil, problem.Input("%s takes a task of at most %d KiB, with no NUL", o.adapter.About().Name, maxArgument>>10).
				Hint("commit the details in a file, and name that")
		}
	}
	input, err = json.Marshal(program.Shift{
		Launch: program.Launch{
			Argv: slices.Concat(equipped.Entry, post.Args), Stdin: post.Stdin,
			Files: slices.DeleteFunc(post.Files, func(f host.File) bool { return !inHome(f) }),
		},
		Dir: post.Dir, Stale: post.Stale, Gateway: w.Gateway != nil,
	})
	return workTask, input, err
}

func (o *Outside) post(equipped *runtimes.Runtime, w Work) (host.Post, error) {
	about := o.adapter.About()
	switch {
	case w.Gateway != nil && o.Bot() == nil:
		return host.Post{}, problem.Input("%s cannot be a bot", about.Name).Hint("use hermes")
	case !slices.Contains(about.APIs, w.API):
		return host.Post{}, problem.Input("%s does not speak %.40q", about.Name, w.API).Hint("use a provider of %s", strings.Join(about.APIs, " or "))
	case w.Model == "":
		return host.Post{}, problem.Input("%s needs the name of a model", about.Name)
	}
	return o.adapter.Work(equipped, w)
}

// Bot returns nil unless this host can be a bot.
func (o *Outside) Bot() *shift.BotHost {
	if adapter, can := o.adapter.(interface{ Bot() *shift.BotHost }); can {
		return adapter.Bot()
	}
	return nil
}

// AnswerEvent answers what the hook of a workshop has sent. Every failure is a denial.
func (o *Outside) AnswerEvent(ctx context.Context, event []byte, a Authority) (stdout []byte, allowed bool) {
	dialect, err := findWired(o.adapter.About().Name)
	if err != nil {
		return nil, false
	}
	answer := wiredhook.Answer(ctx, dialect, bytes.NewReader(event), func() (Authority, error) { return a, nil })
	return []byte(answer.Stdout), answer.Code == 0
}

package adapters

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/claude"
	"github.com/sequester/sequester/adapters/internal/codex"
	"github.com/sequester/sequester/adapters/internal/hermes"
	"github.com/sequester/sequester/adapters/internal/openclaw"
	"github.com/sequester/sequester/adapters/internal/wiredhook"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/splice"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
)

// wired lists the hosts that can be wired for everyday use.
var wired = []wiring.Host{
	claude.Wiring{},
	codex.Wiring{},
	hermes.Wiring{},
	openclaw.Wiring{},
}

// wiredFormats lists the formats of their files.
var wiredFormats = []document.Format{document.JSON{}, document.TOML{}, document.Text{}, splice.YAML, splice.JSON5, splice.Dotenv}

// WiredHosts lists the hosts that can be wired for everyday use.
func WiredHosts() (names []string) {
	for _, host := range wired {
		names = append(names, host.About().Name)
	}
	return names
}

func findWired(name string) (wiring.Host, error) {
	if i := slices.Index(WiredHosts(), name); i >= 0 {
		return wired[i], nil
	}
	return nil, problem.Input("%.40q is no host that can be wired", name).Hint("use one of %s", strings.Join(WiredHosts(), ", "))
}

// These speak in internal types, and so serve only the orchestrator.
type (
	// Wiring edits one host's files.
	Wiring = wiring.Session
	// WiringBroker is what a wired host takes for its model's provider.
	WiringBroker = wiring.Broker
)

// OpenWiring is for the user of this process. dir is for the record and the backups.
func OpenWiring(name, dir string) (*Wiring, error) {
	host, user, err := findForUser(name)
	if err != nil {
		return nil, err
	}
	return wiring.NewSession(host, wiredFormats, user, dir)
}

// WiredFolder is where the user of this process has a host's settings.
func WiredFolder(name string) (string, error) {
	host, user, err := findForUser(name)
	if err != nil {
		return "", err
	}
	return host.Folder(user), nil
}

func findForUser(name string) (wiring.Host, wiring.User, error) {
	host, err := findWired(name)
	user := wiring.User{Home: os.Getenv("HOME"), Getenv: os.Getenv}
	if err == nil && !filepath.IsAbs(user.Home) {
		err = problem.Input("HOME does not name a folder").Hint("set it as it is when %s runs", name)
	}
	return host, user, err
}

// HookCall is one run of a wired host's hook.
type HookCall struct {
	// Identity is the path of the actor's file.
	Host, Identity string
	// Misuse, if not nil, is what was wrong with the command line.
	Misuse         error
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// AnswerHook returns the hook's exit code. Every failure is a denial in the host's own
// terms, except that of an unknown host, which is the error.
func AnswerHook(ctx context.Context, call HookCall) (int, error) {
	host, err := findWired(call.Host)
	if err != nil {
		return 0, err
	}
	var answer wiring.Answer
	if call.Misuse != nil {
		answer = wiredhook.Failure(host, call.Misuse)
	} else {
		answer = wiredhook.Answer(ctx, host, call.Stdin, func() (wiredhook.Authority, error) { return actorclient.Open(call.Identity) })
	}
	_, _ = io.WriteString(call.Stderr, answer.Stderr) // The exit code and stdout decide.
	if _, err := io.WriteString(call.Stdout, answer.Stdout); err != nil && answer.Stdout != "" {
		return host.Deny("").Code, nil
	}
	return answer.Code, nil
}

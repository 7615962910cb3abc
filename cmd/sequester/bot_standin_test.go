package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	standInServerArg = "stand-in-mcp-server"
	standInSecret    = "made-up-calendar-credential"
)

// As an outside MCP server, this binary notes its environment in its folder, and serves.
func init() {
	if len(os.Args) != 3 || os.Args[1] != standInServerArg {
		return
	}
	if err := os.WriteFile("environment", []byte(strings.Join(os.Environ(), "\n")), 0o600); err != nil {
		log.Fatal(err)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "calendar", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "today"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, nil
	})
	fmt.Println("serving the calendar with", os.Getenv("TOKEN"))
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
}

// installStandInHermes puts on PATH a Hermes whose interpreter is bash. It runs only what
// BASH_ENV names.
func (w *world) installStandInHermes() {
	w.Helper()
	root := w.TempDir()
	bash, err := exec.LookPath("bash")
	w.must(err)
	const packages = "lib/python3.12/site-packages/"
	for _, name := range []string{
		"bin/hermes", "pyvenv.cfg", "lib/python3.12/os.py", packages + "hermes_cli/main.py", packages + "hermes_agent-0.19.0.dist-info/RECORD", packages + "mcp-1.dist-info/RECORD",
	} {
		w.must(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		w.must(os.WriteFile(filepath.Join(root, name), []byte("version = 3.12.1\nhome = "+root+"/bin\n"), 0o755))
	}
	w.must(os.Symlink(bash, filepath.Join(root, "bin/python")))
	w.env = append(w.env, "PATH="+root+"/bin:"+os.Getenv("PATH"))
}

// standInBot has a shell script for a gateway.
type standInBot struct {
	*world
	name, folder string
	// port is that of its MCP server, calendar.
	port int
}

func (w *world) declareBot(name, yaml string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Join(w.state, "bots"), 0o700))
	w.must(os.WriteFile(filepath.Join(w.state, "bots", name+".yaml"), []byte(yaml), 0o600))
}

// newStandInBot declares and provisions a bot that connects to its server and waits.
func (w *world) newStandInBot(name, more string) *standInBot {
	w.Helper()
	program, err := exec.LookPath("sequester")
	w.must(err)
	b := &standInBot{world: w, name: name, folder: filepath.Join(w.TempDir(), name), port: unusedPort()}
	w.declareBot(name, fmt.Sprintf(`version: 1
host: hermes
host_version: 0.19.0
provider: openai-chat
model: scripted-model
work_folder: %q
env: {BASH_ENV: /work/gateway.sh}
mcp:
  calendar: {command: [%q, %s, "%d"], port: %[4]d, env: {ZONE: UTC}, secrets: {TOKEN: calendar-token}}
secrets: [calendar-token]
%s`, b.folder, program, standInServerArg, b.port, more))
	add := exec.CommandContext(w.Context(), "sequester", "secret", "add", "calendar-token", "--bot", name)
	add.Env, add.Stdin = w.env, strings.NewReader(standInSecret)
	if printed, err := add.CombinedOutput(); err != nil {
		w.Fatalf("%v\n%s", err, printed)
	}
	w.run(0, "bot", "provision", name)
	b.behaves(b.connects())
	return b
}

// unusedPort is below those that the kernel hands out, so that it stays unused.
func unusedPort() int {
	for {
		port := 20_000 + rand.N(10_000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && listener.Close() == nil {
			return port
		}
	}
}

func (b *standInBot) connects() string { return fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d", b.port) }

// behaves sets what the gateway does at its next start, before it waits to be stopped.
func (b *standInBot) behaves(script string) {
	b.Helper()
	script = "trap 'echo goodbye; echo >>/work/goodbyes; exit' INT TERM\n" + script + "\necho waiting\nsleep 600 & wait\n"
	b.must(os.WriteFile(filepath.Join(b.folder, "work", "gateway.sh"), []byte(script), 0o644))
}

// goodbyes counts the gentle ends of the gateway.
func (b *standInBot) goodbyes() int {
	marks, _ := os.ReadFile(filepath.Join(b.folder, "work", "goodbyes"))
	return len(marks)
}

// botStanding is what `bot status --json` prints.
type botStanding struct {
	Manager  string
	Services []struct {
		Name, State, Detail string
		PID                 int
	}
	Sandbox *struct{ PID, Entry int }
	Ports   []struct {
		Port, Connections int
		Answers           bool
	}
}

func (b *standInBot) standing(code int, args ...string) (s botStanding) {
	b.Helper()
	b.must(json.Unmarshal([]byte(b.run(code, append([]string{"bot", args[0], "--json", b.name}, args[1:]...)...)), &s))
	return s
}

func (s botStanding) String() string {
	text := s.Manager + ":"
	for _, service := range s.Services {
		text += fmt.Sprintf(" %s %s,", service.Name, service.State)
	}
	return text + fmt.Sprintf(" answers %v, %d connected", s.Ports[0].Answers, s.Ports[0].Connections)
}

func (b *standInBot) wantStanding(s botStanding, want string) {
	b.Helper()
	if s.String() != want {
		b.Fatalf("%s, want %s", s, want)
	}
}

// refusesBot demands an exit code, and these words in the complaint.
func (w *world) refusesBot(code int, command string, words ...string) {
	w.Helper()
	p := w.start(append([]string{"bot"}, strings.Fields(command)...)...)
	p.exits(code)
	w.wantIn(p.stderr.String(), words...)
}

func (p *process) awaitPrinted(text string, times int) {
	p.w.Helper()
	failed := p.w.Failed()
	defer func() {
		if p.w.Failed() && !failed {
			p.w.Logf("%v printed\n%.8000s%s", p.Args, p.stdout.String(), p.stderr.String())
		}
	}()
	p.w.eventually(text+" is printed", func() bool { return strings.Count(p.stdout.String(), text) >= times })
}

// isRunning is false of a zombie too.
func isRunning(pid int) bool {
	argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return len(argv) > 0
}

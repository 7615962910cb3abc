package bot

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
)

// head is all that a declaration needs, on one line each.
const head = "version: 1\nhost: hermes\nhost_version: 0.19.0\nprovider: openai-chat\nmodel: m\n"

const everything = head + `summary: Keeps the calendar
instructions: Be brief.
toolchain: shell
work_folder: ~/bots/a
paths:
  Notes: {read: ~/notes/}
  site: {write: ~/site}
env: {TZ: Europe/Lisbon, GH_TOKEN: placeholder}
egress:
  hosts: [pypi.org]
  ports: [5432, 8931]
  services:
    forge: {url: "https://forge.example/api", secret: forge-token}
  telegram: {secret: telegram-token, users: [42, 43], chats: [-7]}
home_channel: -7
mcp:
  calendar:
    command: [~/servers/calendar, --port, 8931]
    port: 8931
    path: /rpc
    env: {DATA: ~/calendar}
    secrets: {CALENDAR_TOKEN: Calendar-Token}
  files: {command: [files-mcp, ~/x]}
scopes: ["tool:*", "memory:read:travel"]
budgets: {daily_tokens: 1_000, spend: {payments: 20 USD}, memory: 1GiB, processes: 100}
secrets: [telegram-token, forge-token, calendar-token]
`

// user is someone with a HOME of their own, which is the process's for the test.
type user struct {
	testing.TB
	home string
}

func newUser(t testing.TB) user {
	t.Helper()
	dir, err := os.MkdirTemp("", "") // Short enough for a socket.
	u := user{t, follow(dir).end()}
	u.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv("HOME", u.home)
	for _, name := range strings.Fields("SEQUESTER_HOME XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME OPENAI_BASE_URL ANTHROPIC_BASE_URL") {
		t.Setenv(name, "")
	}
	return u
}

func (u user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) path(name string) string { return filepath.Join(u.home, name) }

func (u user) write(name, text string) {
	u.Helper()
	u.must(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.must(os.WriteFile(u.path(name), []byte(text), 0o600))
}

func (u user) link(name, target string) {
	u.Helper()
	u.must(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.must(os.Symlink(target, u.path(name)))
}

func (u user) declare(name, text string) { u.write(".config/sequester/bots/"+name+".yaml", text) }

// provision leaves the record that the command would.
func (u user) provision(name, text string) *Declaration {
	u.Helper()
	u.declare(name, text)
	d, err := Checked(name, "")
	u.must(err)
	u.must(d.MakeState())
	u.must((&Record{Declaration: d, Finished: true}).Save())
	return d
}

// wantFaults demands one fault for each of wants, in order. A want is a line's number, a colon
// and some of the message.
func (u user) wantFaults(about string, err error, wants ...string) {
	u.Helper()
	var got []string
	if err != nil {
		got = strings.Split(err.Error(), "\n")
	}
	ok := len(got) == len(wants) && (err == nil || problem.IsInput(err))
	for i := 0; ok && i < len(wants); i++ {
		line, words, _ := strings.Cut(wants[i], ": ")
		ok = strings.Contains(got[i], ".yaml, line "+line+": ") && strings.Contains(strings.ReplaceAll(got[i], u.home, "~"), words)
	}
	if !ok {
		u.Errorf("%s\ngives %v\nwant %q", about, err, wants)
	}
}

// wantChecked has rows of what follows head, and then the faults.
func (u user) wantChecked(rows [][]string) {
	u.Helper()
	for _, row := range rows {
		u.declare("a", head+strings.ReplaceAll(row[0], "$H", u.home))
		_, err := Checked("a", "")
		u.wantFaults(row[0], err, row[1:]...)
	}
}

func TestADeclarationMeansTheSameHoweverItIsSaved(t *testing.T) {
	u := newUser(t)
	d, err := Parse("A", []byte(everything))
	u.must(err)
	got, err := json.Marshal(d)
	u.must(err)
	want := `{"name":"a","summary":"Keeps the calendar","host":"hermes","host_version":"0.19.0","provider":"openai-chat","model":"m",` +
		`"instructions":"Be brief.","toolchain":"shell","work_folder":"$H/bots/a",` +
		`"paths":[{"name":"notes","source":"$H/notes"},{"name":"site","source":"$H/site","writable":true}],` +
		`"env":["GH_TOKEN=placeholder","TZ=Europe/Lisbon"],"egress":{"hosts":["pypi.org:443"],"ports":[5432,8931],"services":[` +
		`{"name":"forge","url":"https://forge.example/api","secret":"forge-token","header":"Authorization: Bearer {secret}"},` +
		`{"name":"telegram","url":"https://api.telegram.org","secret":"telegram-token","telegram":{"users":[42,43],"chats":[-7]}}]},"home_channel":-7,` +
		`"mcp":[{"name":"calendar","command":["$H/servers/calendar","--port","8931"],"port":8931,"path":"/rpc","env":["DATA=$H/calendar"],` +
		`"secrets":{"CALENDAR_TOKEN":"calendar-token"}},{"name":"files","command":["files-mcp","~/x"]}],` +
		`"grants":[{"scope":"memory:read:travel"},{"scope":"model:openai-chat","daily_tokens":1000},{"scope":"spend:payments","daily_cap":"20.00 USD"},{"scope":"tool:*"}],` +
		`"memory":1073741824,"processes":100,"secrets":["calendar-token","forge-token","telegram-token"]}`
	if text := strings.ReplaceAll(string(got), u.home, "$H"); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
	if servers := d.Work("openai-chat").Gateway.MCP; servers[0].Command != nil || servers[0].Env != nil || len(servers[1].Command) != 2 {
		t.Errorf("the host is told of %+v", servers)
	}

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everything)
	u.must(err)
	for how, text := range map[string]string{
		"CRLF": strings.ReplaceAll(everything, "\n", "\r\n"), "BOM": "\uFEFF" + everything, "UTF-16": wide, "a comment": "# Mine.\n---\n" + everything,
		"capitals": strings.NewReplacer("host_version: ", "Host-Version: v", "hermes", "Hermes").Replace(everything),
	} {
		u.write(".config/sequester/bots/A.YML", text)
		if again, err := Load("a"); err != nil || again.Digest() != d.Digest() {
			t.Errorf("with %s: %+v, %v", how, again, err)
		}
	}
	u.declare("a", everything)
	u.declare(".#a", "an editor's lock")
	u.declare("b", head)
	if all, err := All(); err != nil || len(all) != 2 || !strings.Contains(fmt.Sprint(all[0].Err), "more than one") || all[1].Declaration.Name != "b" {
		t.Errorf("%+v, %v", all, err)
	}
}

func TestNamesThatNoBotCanHave(t *testing.T) {
	for _, name := range []string{"", "run-1", "RUN-x", "a.b", "../a", "-a", "a b", "\u212a", strings.Repeat("a", 65)} {
		if _, err := ParseName(name); !problem.IsInput(err) {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestADeclarationThatContradictsItselfIsRefused(t *testing.T) {
	u := newUser(t)
	const telegram = "secrets: [t]\negress:\n  telegram:\n    secret: t\n"
	const server = "mcp:\n  s:\n    command: /bin/true\n"
	const forge = "secrets: [t]\negress:\n  services: {forge: {url: 'https://api.forge.example', secret: t}}\n"
	u.wantChecked([][]string{
		{""},
		{"modxl: x", `6: did you mean "model"`},
		{"model: other", "6: already set on line 5"},
		{"toolchain: go", "6: no name under `toolchains`"},
		{"work_folder: bots/a", "6: not an absolute path"},
		{"paths:\n  a: {read: $PWD/x}\n  b: {read: /a, write: /a}\n  c: {}\n  ../d: {read: /a}", "7: not an absolute path", "8: either read or write", "9: either", "10: name of a path"},
		{"env:\n  HOME: /x\n  1A: b\n  DB_PASSWORD: hunter2", "7: work folder", "8: cannot be set", "9: secret's value"},
		{"secrets: [t]\negress:\n  hosts:\n  - https://x.example", "9: no scheme"},
		{telegram + "    users: []", "10: no users"},
		{telegram + "    users: [1]\nhome_channel: 2", "11: may not write"},
		{"home_channel: 2", "6: no egress.telegram"},
		{telegram + "    users: [1]\n    url: http://localhost:9000\n  ports: [9000]", "12: both directly and as the service telegram"},
		{forge + "  hosts:\n  - pypi.org\n  - '*.forge.example'", "11: both directly and as the service forge"},
		{"egress:\n  hosts: [api.openai.com]", "7: the provider's"},
		{"egress:\n  ports:\n  - 80\n  - 8787", "8: privilege", "9: door"},
		{server + "    secrets: {K: t}\nsecrets: [t]", "9: inside the sandbox"},
		{server + "    path: /x", "9: no port"},
		{server + "    port: 70000", "9: not a port"},
		{server + "    port: 9000\n    path: /../x", "10: path of a URL"},
		{server + "    port: 9000\n  t: {command: /bin/true, port: 9000}", "10: MCP server s too"},
		{server + "    port: 9000\n    secrets: {K: t}", "10: used but not listed"},
		{server + "    port: 9000\n    env: {K: v}\n    secrets: {K: t}\nsecrets: [t]", "11: cannot take a secret"},
		{"mcp:\n  gateway: {command: x}\n  sequester: {command: x}\n  a.b: {command: x}\n  c: {port: 9000}", "7: taken", "8: taken", "9: cannot be the name", "10: needs a command"},
		{"mcp:\n  s: {command: npx server, port: 9000}", "7: not an absolute path"},
		{"secrets:\n- t\n- T\n- not a name", "7: no service or MCP server uses", "8: twice", "9: not the name"},
		{"scopes:\n- '*'\n- spend:x\n- model:y\n- memory:a\n- memory:read:a\n- tool:mcp__sequester__memory_get", "7: more than tools", "8: more than", "9: more than", "11: repeats", "12: own tools"},
		{"budgets:\n  spend: {pay: 20}\n  memory: 1MiB\n  processes: 2", "7: ", "8: at least", "9: at least"},
	})
	for text, wants := range map[string][]string{
		"":                      {"1: lacks version, host, host_version, provider, model"},
		"version: 2\nfuture: x": {"1: newer"},
		"version: 1\nhost: claude\nhost_version: latest\nprovider: opnai\nmodel: a b":  {"2: can be a bot", "3: pin one", `4: did you mean "openai"`, "5: name of a model"},
		"version: 1\nhost: hermes\nhost_version: 0.1.0\nprovider: anthropic\nmodel: m": {"3: too old", "4: does not speak"},
		strings.Replace(head, "0.19.0", "0.19", 1):                                     {"3: pin one"},
	} {
		u.declare("a", text)
		_, err := Checked("a", "")
		u.wantFaults(text, err, wants...)
	}
	u.declare("a", head+strings.Repeat("#", maxFileBytes))
	if _, err := Load("a"); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Error(err)
	}
	bomb := head + "scopes: &a [" + strings.Repeat("a,", 9000) + "]\nmcp:\n"
	for i := range 40 {
		bomb += fmt.Sprintf("  s%d: {command: *a}\n", i)
	}
	if _, err := Parse("a", []byte(bomb)); !strings.Contains(fmt.Sprint(err), "values") {
		t.Errorf("%.200v", err)
	}
}

func TestASecretsValueIsRefusedAndNeverQuoted(t *testing.T) {
	u := newUser(t)
	telegram, forge := "123456789:"+strings.Repeat("Ab3_x", 7), "ghp_"+"k3Jd9Lq0ZxV7bN2mW5tY8uR1cE4hG6sA0pOi"
	for value, text := range map[string]string{
		telegram: "budgets: {processes: '%s'}", forge: "# It was %s.", "hunter2": "env: {DB: 'postgres://me:%s@db/x'}",
	} {
		text = head + fmt.Sprintf(text, value)
		wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		u.must(err)
		for _, saved := range []string{text, wide} {
			_, err := Parse("a", []byte(saved))
			if u.wantFaults(text, err, "6: a secret's value"); strings.Contains(fmt.Sprint(err, problem.Hints(err)), value[:7]) {
				t.Errorf("it is quoted: %v", err)
			}
		}
	}
}

func TestPrivatePlacesAreNeverGranted(t *testing.T) {
	u := newUser(t)
	for _, name := range strings.Fields(".ssh/id notes/a site/sub/a dotfiles/rc keys/id vault/master tools/bin/x .config/nvim/a .local/state/sequester/runtimes/a") {
		u.write(name, "")
	}
	u.write(".config/sequester/config.yaml", "authority: {key_file: ~/vault/master}")
	u.link("innocent", ".ssh")
	u.link(".bashrc", "dotfiles/rc")
	u.link(".ssh/other", "../keys/id")
	u.link("hops/aws", "../elsewhere")
	u.link(".aws", "hops/aws")
	u.link("site/out", "../notes")
	u.link("via", "site/out")
	u.link("loop", "loop")
	t.Setenv("PATH", u.path("tools/bin"))
	self, err := os.Executable()
	u.must(err)

	var rows [][]string
	for grant, want := range map[string]string{
		"read: ~/notes": "", "write: ~/site": "", "read: ~/notes/a": "", "read: ~/dotfiles": "", "read: ~/.config/nvim": "", "read: ~/hops": "",
		"read: '~'":      "is your home folder",
		"read: /":        "holds your home folder",
		"read: ~/.local": "holds the state folder",
		"read: ~/.local/state/sequester/runtimes": "the state folder",
		"read: ~/.config/sequester/bots":          "the config folder",
		"read: ~/.config/systemd/user":            "service units",
		"read: ~/notes/../.ssh/id":                "lies in credentials",
		"read: ~/innocent":                        "is credentials",
		"read: ~/keys":                            "holds credentials (~/.ssh/other)",
		"write: ~/hops":                           "holds a link that leads to credentials",
		"read: ~/vault":                           "holds the master key",
		"write: " + self:                          "is the sequester executable",
		"write: ~/dotfiles":                       "what you run outside the sandbox (~/.bashrc)",
		"write: ~/tools":                          "what you run outside",
		"write: ~/.config/nvim":                   "what you run outside",
		"write: /usr/share":                       "what you run outside",
		"read: /dev/null":                         "the system's own",
		"read: ~/missing":                         "no such file",
		"read: ~/loop":                            "too many levels",
	} {
		if row := []string{"paths: {p: {" + grant + "}}", "6: " + want}; want == "" {
			rows = append(rows, row[:1])
		} else {
			rows = append(rows, row)
		}
	}
	const site = "paths:\n  site: {write: ~/site}\n"
	u.wantChecked(append(rows, [][]string{
		{"work_folder: ~/.local/state/sequester/mine", "6: lies in the state folder"},
		{"work_folder: ~/innocent/bot", "6: lies in credentials"},
		{"work_folder: ~/notes/a", "6: not a folder"},
		{"work_folder: ~/notes/bot\npaths: {p: {read: ~/notes}}", "7: overlaps the work folder"},
		{site + "  twice: {read: ~/site/.}", "8: overlaps the path ~/site"},
		{site + "  sub: {read: ~/site/sub}", "8: could plant a link"},
		{site + "  via: {read: ~/via}", "8: could plant a link"},
		{"paths:\n  all: {read: ~/site}\n  sub: {write: ~/site/sub}"},
		{site + "mcp: {s: {port: 9000, command: [/bin/cat, ~/notes/a, ~/site2/x, ./site]}}"},
		{site + "mcp: {s: {command: [/bin/cat, ~/site/a]}}"},
		{site + "mcp: {s: {port: 9000, command: ~/via/server}}", "8: could replace it"},
		{site + "mcp: {s: {port: 9000, command: [/bin/x, ~/site]}}", "8: could replace it"},
		{site + "mcp: {s: {port: 9000, command: [/bin/x, --config=$H/site/c]}}", "8: could replace it"},
		{site + "mcp: {s: {port: 9000, command: [/bin/x, -I$H/site]}}", "8: could replace it"},
		{site + "mcp: {s: {port: 9000, command: [/bin/x, ../../../../../../../site/c]}}", "8: could replace it"},
		{site + "mcp: {s: {port: 9000, command: [/bin/sh, -c, 'cd /;exec $H/site/run --now']}}", "8: could replace it"},
		{site + "mcp: {s: {port: 9000, command: /bin/x, env: {PYTHONPATH: '/lib:$H/site/lib'}}}", "8: could replace it"},
		{"mcp: {s: {port: 9000, command: ~/.local/share/sequester/bots/a/work/server}}", "6: through the work folder"},
	}...))

	if runtime.GOOS == "linux" {
		socket, err := net.Listen("unix", u.path("notes/agent.sock"))
		u.must(err)
		defer socket.Close()
		u.wantChecked([][]string{{"paths: {p: {read: ~/notes}}", "6: holds a program's socket"}})
	}
}

func TestBotsAreKeptFromEachOther(t *testing.T) {
	u := newUser(t)
	for _, name := range strings.Fields("site/sub/a docs/b/a servers/b") {
		u.write(name, "")
	}
	u.link("shortcut", "bots/b/home")
	u.write(".config/sequester/config.yaml", "serve: {listen: '127.0.0.1:9100'}")
	u.write(".local/state/sequester/actors.address", "sequester/actors/v1\n127.0.0.1:9101\n")
	u.provision("b", head+`work_folder: ~/bots/b
paths: {site: {write: ~/site}, docs: {read: ~/docs/b}}
egress: {ports: [5432]}
mcp: {s: {command: ~/servers/b, port: 9000}}`)
	u.write("bots/b/home/a", "")
	rows := [][]string{
		{"paths: {p: {write: ~/site}, q: {read: ~/docs}}\negress: {ports: [5432]}"},
		{"paths: {p: {read: ~/bots}}", "6: overlaps the work folder ~/bots/b of the bot b"},
		{"paths: {p: {read: ~/shortcut}}", "6: overlaps the work folder"},
		{"work_folder: ~/bots/b", "6: overlaps the work folder"},
		{"work_folder: ~/docs/b/bot", "6: overlaps the path ~/docs/b of the bot b"},
		{"paths: {p: {read: ~/site/sub}}", "6: leads through the path ~/site of the bot b"},
		{"paths: {p: {write: ~/docs}}", "6: plant a link on the way to the path ~/docs/b"},
		{"paths: {p: {write: ~/servers}}", "6: replace ~/servers/b"},
		{"mcp: {s: {command: ~/site/run, port: 9001}}", "6: leads through the path ~/site of the bot b"},
		{"egress: {ports: [9000]}", "6: MCP server s of the bot b"},
		{"egress:\n  networks: [127.0.0.1]\n  hosts: ['loop.example:9000']", "8: MCP server s of the bot b"},
		{"secrets: [t]\negress:\n  services:\n    x: {url: 'http://localhost:9000', secret: t}", "9: MCP server s of the bot b"},
		{"mcp: {s: {command: /bin/x, port: 9000}}", "6: MCP server s of the bot b"},
		{"mcp: {s: {command: /bin/x, port: 5432}}", "6: the bot b can reach"},
		{"egress:\n  ports:\n  - 9100\n  - 9101", "8: the daemon's own", "9: the daemon's own"},
	}
	u.wantChecked(rows)

	// A mistake in a new bot does not stop an old one.
	u.declare("a", head+"work_folder: ~/bots/b")
	_, err := Checked("b", "")
	u.must(err)

	// What b was given holds while it may be running, whatever its file says by now.
	u.declare("b", "broken")
	u.wantChecked(rows)

	u.declare("c", head+"work_folder: ~/bots/c")
	u.wantChecked([][]string{{"work_folder: ~/bots/c/a", "6: of the bot c"}})

	u.write(".local/state/sequester/bots/b/provision.json", "{")
	if _, err := Checked("c", ""); !strings.Contains(fmt.Sprint(err), "damaged") {
		t.Errorf("with a sibling's record damaged: %v", err)
	}
}

func TestScaffoldExplainsEveryChoiceAndOverwritesOnlyByForce(t *testing.T) {
	u := newUser(t)
	s := Starter{Name: "A", Host: "hermes", HostVersion: "0.19.0", Provider: "openai", Model: `x/{name}:#"`}
	_, _, err := Scaffold(s, false)
	u.must(err)
	d, err := Checked("a", "")
	if u.must(err); !d.Egress.Empty() || len(d.Paths)+len(d.MCP) > 0 || d.Model != s.Model || d.Grants[2].DailyTokens == 0 {
		t.Errorf("the starter is %+v", d)
	}
	u.declare("a", "mine")
	if _, _, err := Scaffold(s, false); !problem.IsInput(err) {
		t.Errorf("without force: %v", err)
	}
	s.TelegramUsers = []int64{5, 6}
	d, kept, err := Scaffold(s, true)
	u.must(err)
	if old, _ := os.ReadFile(kept); string(old) != "mine" || d.HomeChannel != 5 {
		t.Errorf("kept %q, and made %+v", old, d)
	}

	// Each example works once its # is removed.
	var lines []string
	for line := range strings.Lines(string(s.text())) {
		if indent, rest, _ := strings.Cut(line, "# "); strings.Contains(rest, ":") && strings.Trim(strings.Split(rest, ":")[0], " abcdefghijklmnopqrstuvwxyz_") == "" {
			line = indent + rest
		}
		lines = append(lines, line)
	}
	d, err = Parse("a", []byte(strings.Join(lines, "")+"  - forge-token\n  - calendar-token\n"))
	if u.must(err); len(d.Paths) != 2 || len(d.Outside()) != 1 || len(d.Egress.Hosts) != 2 {
		t.Errorf("the examples give %+v", d)
	}
}

func TestManualHasEveryKey(t *testing.T) {
	u := newUser(t)
	manual, err := os.ReadFile("../../../docs/bots.md")
	u.must(err)
	for _, section := range []reflect.Type{reflect.TypeFor[written](), reflect.TypeFor[writtenPath](), reflect.TypeFor[writtenServer](), reflect.TypeFor[writtenBudgets]()} {
		for _, key := range yamlfile.KeysOf(section) {
			if !strings.Contains(string(manual), "`"+key) && !strings.Contains(string(manual), "."+key+"`") {
				t.Errorf("docs/bots.md lacks %s", key)
			}
		}
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	_, err = Parse("helper", []byte(example))
	u.must(err)
}

func FuzzParse(f *testing.F) {
	u := newUser(f)
	f.Add([]byte(everything))
	f.Add([]byte(head + "mcp: &a {s: {command: ['', '~', -Ix/], port: 1, env: *a}}\negress: *a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Parse("a", data)
		if err != nil {
			if !problem.IsInput(err) {
				t.Fatalf("not bad input: %v", err)
			}
			return
		}
		d.footprint()
		var again Declaration
		if stored, err := json.Marshal(d); err != nil || json.Unmarshal(stored, &again) != nil || again.Digest() != d.Digest() {
			t.Fatalf("%+v is stored as %+v", d, again)
		}
		if _, err := d.Render(u.path("sequester")); err != nil && !problem.IsInput(err) {
			t.Fatal(err)
		}
	})
}

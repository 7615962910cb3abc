package bot

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/mod/semver"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
)

const (
	formatVersion = 1

	defaultMemory    = 2 << 30
	defaultProcesses = 512

	// maxEntries bounds the paths, and the MCP servers. Each is compared with all others.
	maxEntries = 64
)

// written is a declaration as its file has it.
type written struct {
	Version      yamlfile.Count                     `key:"version"`
	Summary      string                             `key:"summary"`
	Host         yamlfile.Keyword                   `key:"host"`
	HostVersion  string                             `key:"host_version"`
	Provider     yamlfile.Keyword                   `key:"provider"`
	Model        string                             `key:"model"`
	Instructions string                             `key:"instructions"`
	Toolchain    yamlfile.Keyword                   `key:"toolchain"`
	WorkFolder   string                             `key:"work_folder"`
	Paths        map[yamlfile.Keyword]writtenPath   `key:"paths"`
	Env          map[string]string                  `key:"env"`
	Egress       yaml.Node                          `key:"egress"`
	HomeChannel  string                             `key:"home_channel"`
	MCP          map[yamlfile.Keyword]writtenServer `key:"mcp"`
	Scopes       []string                           `key:"scopes"`
	Budgets      writtenBudgets                     `key:"budgets"`
	Secrets      []string                           `key:"secrets"`
}

type writtenPath struct {
	Read  string `key:"read"`
	Write string `key:"write"`
}

type writtenBudgets struct {
	DailyTokens yamlfile.Count              `key:"daily_tokens"`
	Spend       map[yamlfile.Keyword]string `key:"spend"`
	Memory      yamlfile.Size               `key:"memory"`
	Processes   yamlfile.Count              `key:"processes"`
}

// parse fails only if data cannot be read at all. Contradictions are in the reading.
func (s site) parse(name string, data []byte) (*reading, error) {
	var w written
	r := &reading{
		Declaration: &Declaration{Name: name, site: s}, egress: &w.Egress,
		file: &yamlfile.File{Kind: "declaration", Path: s.places(name, "").Declaration, Version: formatVersion, Lines: map[string]int{}},
	}
	// This comes first, since other errors quote what they refuse.
	if err := r.refuseSecretValues(data); err != nil {
		return nil, err
	}
	if err := yamlfile.Decode(r.file, data, &w); err != nil {
		return nil, err
	}
	if len(w.Paths) > maxEntries || len(w.MCP) > maxEntries {
		return nil, problem.Input("%s has over %d paths or MCP servers", r.file.Path, maxEntries).Hint("share them among several bots")
	}
	r.readAgent(w)
	r.readPaths(w)
	r.Env = r.readEnv("env", w.Env)
	if w.Env["HOME"] != "" {
		r.refuse("env.HOME", problem.Input("the bot's HOME is in its work folder").Hint("remove this; to move it, set work_folder"))
	}
	r.readEgress(w)
	r.readServers(w.MCP)
	r.readScopes(w.Scopes)
	r.readBudgets(w.Budgets)
	r.readSecrets(w.Secrets)
	return r, nil
}

// Hosts lists the Task Hosts that can be bots.
func Hosts() []string {
	return slices.DeleteFunc(adapters.Hosts(), func(name string) bool {
		host := adapters.Lookup(name)
		return host == nil || host.Bot() == nil
	})
}

func (r *reading) readAgent(w written) {
	r.Summary, r.Instructions = strings.TrimSpace(w.Summary), strings.TrimSpace(w.Instructions)
	r.Host, r.HostVersion = string(w.Host), strings.TrimPrefix(strings.TrimSpace(w.HostVersion), "v")
	r.Provider, r.Model, r.Toolchain = string(w.Provider), strings.TrimSpace(w.Model), cmp.Or(string(w.Toolchain), toolchain.Shell)

	missing := slices.DeleteFunc([]string{"version", "host", "host_version", "provider", "model"}, func(key string) bool { return r.file.Lines[key] != 0 })
	if len(missing) > 0 {
		r.refuse("", problem.Input("the declaration lacks %s", strings.Join(missing, ", ")).Hint("`sequester bot scaffold` writes a whole one"))
	}
	if strings.ContainsFunc(r.Model, func(c rune) bool { return c <= ' ' || c > '~' }) {
		r.refuse("model", problem.Input("%.80q is not the name of a model", r.Model).Hint("write it as the provider's API takes it"))
	}
	if version := "v" + r.HostVersion; w.HostVersion != "" && semver.Canonical(version)+semver.Build(version) != version {
		r.refuse("host_version", problem.Input("%.40q does not pin one version", r.HostVersion).Hint("write all three numbers, as in 0.19.0"))
	}
	if slices.Contains(Hosts(), r.Host) {
		r.refuse("host_version", adapters.Lookup(r.Host).CheckVersion(r.HostVersion))
	} else if r.Host != "" {
		r.refuse("host", problem.Input("%.40q is no Task Host that can be a bot", r.Host).Hint("use %s", strings.Join(Hosts(), " or ")))
	}
}

func (r *reading) readPaths(w written) {
	switch r.WorkFolder = r.site.defaultFolder(r.Name); {
	case w.WorkFolder != "":
		r.WorkFolder = r.readPath("work_folder", w.WorkFolder)
	case r.WorkFolder == "":
		r.refuse("", problem.Input("there is no HOME to keep the work folder in").Hint("set work_folder"))
	}
	for _, key := range slices.Sorted(maps.Keys(w.Paths)) {
		given, at := w.Paths[key], "paths."+string(key)
		name, err := actor.ParseName(string(key))
		switch {
		case err != nil:
			r.refuse(at, problem.Input("%.80q cannot be the name of a path", key).Hint("write, for example: notes: {read: ~/notes}"))
		case (given.Read == "") == (given.Write == ""):
			r.refuse(at, problem.Input("the path %s needs either read or write", name).Hint("what a bot can write, it can read too"))
		default:
			if source := r.readPath(at, given.Read+given.Write); source != "" {
				r.Paths = append(r.Paths, Path{name, source, given.Write != ""})
			}
		}
	}
}

// readPath returns "" for a path that it refuses.
func (r *reading) readPath(at, text string) string {
	path := r.site.expand(text)
	if !filepath.IsAbs(path) || strings.ContainsRune(path, 0) {
		r.refuse(at, problem.Input("%.200q is not an absolute path", text).Hint("begin it with / or ~/; variables are not expanded"))
		return ""
	}
	return filepath.Clean(path)
}

func (s site) expand(path string) string {
	if s.home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return s.home + path[1:]
	}
	return path
}

func (r *reading) readEnv(at string, given map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch value := given[name]; {
		case !isVariable(name) || strings.ContainsRune(value, 0):
			r.refuse(at+"."+name, problem.Input("the variable %.80q cannot be set", name).Hint("a name has letters, digits and underscores"))
		case holdsSecret(name, value):
			r.refuse(at+"."+name, problem.Input("%s seems to hold a secret's value", name).
				Hint("name a secret under `secrets`; where a program only needs some value, write %s", placeholder))
		default:
			env = append(env, name+"="+value)
		}
	}
	return env
}

func isVariable(name string) bool {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

func (r *reading) readScopes(texts []string) {
	for i, text := range texts {
		at := yamlfile.Item("scopes", i)
		scopes, err := actor.ParsePatterns([]string{text})
		has := func(test func(actor.Scope) bool) bool { return slices.ContainsFunc(scopes, test) }
		switch {
		case err != nil:
			r.refuse(at, err)
		case has(func(s actor.Scope) bool { return s.Area() == actor.Model || s.Area() == actor.Spend }):
			r.refuse(at, problem.Input("%.80q is more than tools and memory", text).Hint("`provider` gives the model's scope, and `budgets.spend` those of money"))
		case has(actor.Scope.NamesOwnTools):
			r.refuse(at, problem.Input("%.80q is one of Sequester's own tools, which need no scope", text).Hint("grant what it touches, such as memory:NAMESPACE"))
		case has(func(s actor.Scope) bool { return slices.Contains(r.Grants, Grant{Scope: s}) }):
			r.refuse(at, problem.Input("%.80q repeats a scope", text).Hint("keep one"))
		default:
			for _, scope := range scopes {
				r.Grants = append(r.Grants, Grant{Scope: scope})
			}
		}
	}
}

func (r *reading) readBudgets(b writtenBudgets) {
	// A provider that is missing or unknown is refused elsewhere.
	r.Grants = append(r.Grants, Grant{actor.Scope(string(actor.Model) + ":" + r.Provider), actor.Terms{DailyTokens: int64(b.DailyTokens)}})
	for _, name := range slices.Sorted(maps.Keys(b.Spend)) {
		scope, scopeErr := actor.Spend.Of(string(name))
		amount, err := actor.ParseMoney(b.Spend[name])
		r.refuse("budgets.spend."+string(name), cmp.Or(scopeErr, err))
		r.Grants = append(r.Grants, Grant{scope, actor.Terms{DailyCap: amount}})
	}
	slices.SortFunc(r.Grants, func(a, b Grant) int { return cmp.Compare(a.Scope, b.Scope) })

	r.Memory, r.Processes = cmp.Or(int64(b.Memory), defaultMemory), cmp.Or(int(b.Processes), defaultProcesses)
	r.refuse("budgets.memory", isolation.Limits{Memory: r.Memory}.Validate())
	r.refuse("budgets.processes", isolation.Limits{Processes: r.Processes}.Validate())
}

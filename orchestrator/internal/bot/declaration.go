// Package bot reads the declaration of an always-on agent, refuses one that contradicts
// itself or the machine, and knows the files that follow from it.
package bot

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
)

// Declaration is a bot as its operator declared it, with the defaults filled in. Its paths
// are absolute, and may lead through links. It holds no secret's value.
type Declaration struct {
	Name         string `json:"name"`
	Summary      string `json:"summary,omitempty"`
	Host         string `json:"host"`
	HostVersion  string `json:"host_version"`
	Provider     string `json:"provider"`
	Model        string `json:"model"`
	Instructions string `json:"instructions,omitempty"`
	// Toolchain is a name in the config, or the built-in one's.
	Toolchain  string `json:"toolchain"`
	WorkFolder string `json:"work_folder"`
	// Paths, Env, MCP, Grants and Secrets are sorted by name.
	Paths []Path `json:"paths,omitempty"`
	// Env holds NAME=value.
	Env []string `json:"env,omitempty"`
	// Egress has the ports of the MCP servers too.
	Egress reach.Policy `json:"egress"`
	// HomeChannel is 0 without Telegram.
	HomeChannel int64    `json:"home_channel,omitempty"`
	MCP         []Server `json:"mcp,omitempty"`
	// Grants are the scopes with their budgets, that of the model among them.
	Grants    []Grant  `json:"grants"`
	Memory    int64    `json:"memory"`
	Processes int      `json:"processes"`
	Secrets   []string `json:"secrets,omitempty"`

	site site
}

// Path is a file or folder of the machine that a bot is given.
type Path struct {
	Name     string `json:"name"`
	Source   string `json:"source"`
	Writable bool   `json:"writable,omitempty"`
}

// Target is where the bot sees it.
func (p Path) Target() string { return "/mnt/" + p.Name }

// Server is an MCP server. With a Port it runs outside the sandbox, and otherwise inside.
type Server struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	Port    uint16   `json:"port,omitempty"`
	// Path is that of its endpoint, or "" for the usual one.
	Path string   `json:"path,omitempty"`
	Env  []string `json:"env,omitempty"`
	// Secrets gives the name of a secret for each variable.
	Secrets map[string]string `json:"secrets,omitempty"`
}

// Grant is a scope on its terms.
type Grant struct {
	Scope actor.Scope `json:"scope"`
	actor.Terms
}

// Digest changes with the declaration's meaning, and not with its comments or layout.
func (d *Declaration) Digest() string {
	data, err := json.Marshal(d)
	if err != nil {
		panic(err) // Every field has an encoding.
	}
	return actor.SHA256(data)
}

// Outside returns the MCP servers that run outside the sandbox.
func (d *Declaration) Outside() []Server {
	return slices.DeleteFunc(slices.Clone(d.MCP), func(s Server) bool { return s.Port == 0 })
}

// ParseName returns the one spelling of a bot's name, which is its actor's too.
func ParseName(text string) (string, error) {
	name, err := parseWord("a bot", text)
	if err == nil && strings.HasPrefix(name, "run-") {
		return "", problem.Input("names that begin with run- are kept for `sequester run`").Hint("choose another")
	}
	return name, err
}

// parseWord allows no dot, so that a dot can join two words in the name of a unit.
func parseWord(what, text string) (string, error) {
	word, err := actor.ParseName(text)
	if err != nil || strings.Contains(word, ".") {
		return "", problem.Input("%.80q cannot be the name of %s", text, what).
			Hint("use up to 64 letters, digits, dashes and underscores, and begin with a letter or digit")
	}
	return word, nil
}

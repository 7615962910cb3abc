package brief

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/isolation"
)

// StarterAgents is an AGENTS.md for a repository whose changes are made and reviewed in sandboxes.
//
//go:embed starter-agents.md
var StarterAgents string

// Surroundings are what an author is told of its sandbox. Paths are as a manifest spells them.
type Surroundings struct {
	Withheld, Masked, Caches []string
	Egress                   reach.Policy
}

// ForAuthor returns what is added to an agent program's own instructions for a run.
func ForAuthor(s Surroundings) string {
	var b strings.Builder
	b.WriteString(`You work in /work, on a throwaway copy of one commit, in a sandbox. Nobody can answer questions.
What differs in /work when you stop is your change. There is no need to commit, and nowhere to push.
Remove scratch files first. End with a few lines on what you changed, what you ran and what is left.
A reviewer will see the change and none of this conversation, so the change must explain itself.
`)
	b.WriteString("Of the network you can reach only what is listed here, if anything. A refusal is final.\n")
	var hosts, addresses []string
	for _, host := range s.Egress.Hosts {
		hosts = append(hosts, host.String())
	}
	for _, port := range s.Egress.Ports {
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
	}
	for _, service := range s.Egress.Services {
		addresses = append(addresses, "http://"+isolation.DoorAddress+reach.ServicePath(service.Name))
	}
	const most = 20
	for _, list := range []struct {
		text  string
		items []string
	}{
		{"These hosts can be reached through the proxy in the environment", hosts},
		{"These services need no credential of yours", addresses},
		{"These files are withheld from the copy, and cannot be changed", s.Withheld},
		{"These files have a placeholder for each secret; leave such lines as they are", s.Masked},
		{"These folders hold dependencies, read-only", s.Caches},
	} {
		if n := len(list.items); n > 0 {
			fmt.Fprintf(&b, "%s (%d in all): %.200q\n", list.text, n, list.items[:min(n, most)])
		}
	}
	return b.String()
}

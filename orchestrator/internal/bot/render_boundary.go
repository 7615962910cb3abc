package bot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation"
)

func (d *Declaration) boundaryFile() []byte {
	return fmt.Appendf(nil, "# %s\n# %s has what is listed here, and nothing else of this machine.\n%s\n", d.notice(), d.Name, strings.Join(d.Boundary(), "\n"))
}

// Boundary has one line for each thing that the bot is given, so that a diff of two shows just
// what was widened or narrowed.
func (d *Declaration) Boundary() (lines []string) {
	section := func(title string) { lines = append(lines, "", title) }
	row := func(label, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("  %-10s %s", label, safetext.Line(fmt.Sprintf(format, args...))))
	}
	section("Programs, read-only")
	row("host", "%s %s", d.Host, d.HostVersion)
	row("toolchain", "%s", d.Toolchain)

	section("Files")
	places := d.Places()
	row("write", "%s is %s", isolation.HomeDir, places.Home)
	row("write", "%s is %s", isolation.WorkDir, places.Work)
	row("write", "/tmp is in memory")
	for _, p := range d.Paths {
		row(map[bool]string{false: "read", true: "write"}[p.Writable], "%s is %s", p.Target(), p.Source)
	}

	section("Network, all through the door")
	row("model", "%s at %s", d.Model, d.Provider)
	for _, host := range d.Egress.Hosts {
		row("host", "%s", host)
	}
	for _, network := range d.Egress.Networks {
		row("network", "%s, for the hosts and services that are listed", network)
	}
	for _, port := range d.Egress.Ports {
		row("port", "127.0.0.1:%d", port)
	}
	for _, s := range d.Egress.Services {
		row("service", "%s is %s, with the secret %s, for %s", s.Name, s.URL, s.Secret, cmp.Or(strings.Join(s.Methods, " "), "any method"))
		if s.Telegram != nil {
			for _, id := range s.Telegram.Users {
				row("telegram", "user %d, who can give it orders", id)
			}
			for _, id := range s.Telegram.Chats {
				row("telegram", "chat %d", id)
			}
		}
	}

	section("MCP servers")
	row("door", "%s", ownServer)
	for _, s := range d.MCP {
		if s.Port == 0 {
			row("inside", "%s: %s", s.Name, shellLine(s.Command))
			continue
		}
		secrets := cmp.Or(strings.Join(slices.Sorted(maps.Values(s.Secrets)), " "), "none")
		var variables strings.Builder
		for _, variable := range s.Env {
			variables.WriteString(assignment(variable) + " ")
		}
		row("outside", "%s runs as you, on port %d, secrets %s: %s%s", s.Name, s.Port, secrets, &variables, shellLine(s.Command))
	}

	section("Authority, until its owner says otherwise")
	for _, g := range d.Grants {
		row("scope", "%s", g)
	}

	section("Limits")
	row("memory", "%d MiB", d.Memory>>20)
	row("processes", "%d", d.Processes)
	return lines
}

func (g Grant) String() string {
	switch {
	case !g.DailyCap.IsZero():
		return fmt.Sprintf("%s (%s a day)", g.Scope, g.DailyCap)
	case g.DailyTokens > 0:
		return fmt.Sprintf("%s (%d tokens a day)", g.Scope, g.DailyTokens)
	case g.Scope.Area() == actor.Model:
		return string(g.Scope) + " (no cap)"
	}
	return string(g.Scope)
}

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

// describeBoundary has one line for each thing that the bot is given, so that a diff of two
// renderings shows just what was widened or narrowed.
func (d *Declaration) describeBoundary() []byte {
	var text strings.Builder
	section := func(title string) { text.WriteString("\n" + title + "\n") }
	row := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "  %-10s %s\n", label, safetext.Line(fmt.Sprintf(format, args...)))
	}
	fmt.Fprintf(&text, "# %s\n# %s has what is listed here, and nothing else of this machine.\n", d.notice(), d.Name)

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
			for _, id := range slices.Concat(s.Telegram.Users, s.Telegram.Chats) {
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
		row("outside", "%s, on port %d, secrets %s: %s", s.Name, s.Port, secrets, shellLine(s.Command))
	}

	section("Authority, until its owner says otherwise")
	for _, g := range d.Grants {
		row("scope", "%s", g)
	}

	section("Limits")
	row("memory", "%d MiB", d.Memory>>20)
	row("processes", "%d", d.Processes)
	return []byte(text.String())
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

package bot

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
)

// checkSurroundings notes what the config, the file system and the other bots contradict.
func (r *reading) checkSurroundings(settings *config.Bots) error {
	siblings, err := r.Siblings()
	if err != nil {
		return err
	}
	r.checkSettings(settings)
	r.checkPorts(settings.Ports, siblings)

	places := r.site.guardedPlaces(settings.Private)
	for _, socket := range listeningSockets() {
		places = append(places, guarded{"a program's socket", socket, hidden, follow(socket)})
	}
	own := r.footprint()
	for _, m := range own.mounts {
		r.refuse(m.at, cmp.Or(m.checkGuarded(places), m.checkExists()))
	}
	r.checkAgainst(own, own)
	for _, sibling := range siblings {
		r.checkAgainst(own, sibling.footprint())
	}
	return nil
}

// Siblings returns the other bots as they were provisioned, since only so can they run. Until
// d is provisioned itself, those that are only declared count too. So a mistake in a new bot
// never stops an old one.
func (d *Declaration) Siblings() ([]*Declaration, error) {
	records, err := d.site.records()
	if err != nil {
		return nil, err
	}
	var siblings []*Declaration
	for _, record := range records {
		siblings = append(siblings, record.Declaration)
	}
	if _, err := Provisioned(d); err != nil {
		declared, err := All()
		if err != nil {
			return nil, err
		}
		for _, listed := range declared {
			if listed.Err == nil && !slices.ContainsFunc(siblings, func(s *Declaration) bool { return s.Name == listed.Name }) {
				siblings = append(siblings, listed.Declaration)
			}
		}
	}
	return slices.DeleteFunc(siblings, func(s *Declaration) bool { return s.Name == d.Name }), nil
}

func (r *reading) checkSettings(settings *config.Bots) {
	if _, pinned := settings.Toolchains[r.Toolchain]; !pinned && r.Toolchain != toolchain.Shell {
		r.refuse("toolchain", problem.Input("%.80q is no name under `toolchains` in the config", r.Toolchain).
			Hint("make one with `sequester runtime add NAME --toolchain`, and pin it there"))
	}
	if r.Provider != "" {
		r.refuse("provider", CheckProvider(r.Host, r.Provider, settings))
	}
	provider := settings.Providers[r.Provider]
	if line := r.lineReaching(provider.Host); line != 0 {
		r.refuseLine(line, problem.Input("%s is the provider's, so the bot could call its model past the gate and the budget", provider.Host).
			Hint("remove this entry: the broker needs none"))
	}
}

// CheckProvider refuses one that the config lacks, or whose API the host does not speak.
func CheckProvider(host, name string, settings *config.Bots) error {
	provider, known := settings.Providers[name]
	if !known {
		return yamlfile.OneOf("provider", name, slices.Sorted(maps.Keys(settings.Providers)))
	}
	if program := adapters.Lookup(host); program != nil && !slices.Contains(program.APIs(), provider.API) {
		return problem.Input("%s does not speak the API of %s", host, name).
			Hint("use %s, or a provider in the config with such an `api`", strings.Join(program.APIs(), " or "))
	}
	return nil
}

func (r *reading) checkPorts(daemons []uint16, siblings []*Declaration) {
	keepFrom := func(port uint16, whose string) {
		if reaches(r.Egress, port) {
			line := cmp.Or(r.lineReaching(local(port)), r.egressLine("services", localService(r.Egress, port)))
			r.refuseLine(line, problem.Input("port %d is %s", port, whose).Hint("use another"))
		}
	}
	for _, port := range daemons {
		keepFrom(port, "the daemon's own")
	}
	for _, sibling := range siblings {
		theirs := sibling.Outside()
		for _, server := range theirs {
			keepFrom(server.Port, fmt.Sprintf("that of the MCP server %s of the bot %s", server.Name, sibling.Name))
		}
		for _, server := range r.Outside() {
			if reaches(sibling.Egress, server.Port) && !slices.ContainsFunc(theirs, func(s Server) bool { return s.Port == server.Port }) {
				r.refuseLine(r.portLine(server.Port), problem.Input("the bot %s can reach port %d", sibling.Name, server.Port).Hint("use another"))
			}
		}
	}
}

// holding is a path that a bot is given, or that one of its outside servers depends on.
type holding struct {
	// at is its dotted name in the declaration.
	at, what         string
	trail            trail
	writable, folder bool
}

// footprint is all that a bot has in the file system.
type footprint struct {
	bot              *Declaration
	mounts, commands []holding
}

func (d *Declaration) footprint() footprint {
	f := footprint{bot: d}
	if d.WorkFolder != "" {
		f.mounts = append(f.mounts, holding{"work_folder", "the work folder " + d.WorkFolder, follow(d.WorkFolder), true, true})
	}
	for _, p := range d.Paths {
		f.mounts = append(f.mounts, holding{"paths." + p.Name, "the path " + p.Source, follow(p.Source), p.Writable, false})
	}
	for _, server := range d.Outside() {
		folder := filepath.Join(d.site.states(), d.Name, "servers", server.Name) // where it starts
		add := func(at string, texts []string) {
			for _, path := range pathsIn(texts) {
				what := fmt.Sprintf("%.200s, which the MCP server %s uses outside the sandbox,", path, server.Name)
				if path = d.site.expand(path); path[0] != '/' {
					path = folder + "/" + path
				}
				f.commands = append(f.commands, holding{at: "mcp." + server.Name + at, what: what, trail: follow(path)})
			}
		}
		add(".command", server.Command)
		add(".env", server.Env)
	}
	return f
}

// pathsIn returns whatever a program may take for a path: each text, and its parts as in
// --config=FILE, a list of folders or a shell's command.
func pathsIn(texts []string) (paths []string) {
	for _, text := range texts {
		_, value, _ := strings.Cut(text, "=")
		parts := strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("=:,;&|<>()@\"' \t\n", c) })
		for _, path := range append(parts, text, value) {
			if len(path) > 2 && path[0] == '-' && path[1] != '-' { // as in -I/usr/include
				path = path[2:]
			}
			if strings.Contains(path, "/") {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (h holding) checkGuarded(places []guarded) error {
	for _, place := range places {
		if how := place.conflict(h.trail.end(), h.writable); how != "" {
			hint := "name a folder that holds only what the bot needs"
			if place.guard == unwritten && !h.folder {
				hint += ", or let it only read this one"
			}
			return problem.Input("%s %s %s (%s)", h.what, how, place.what, place.path).Hint("%s", hint)
		}
	}
	return nil
}

func (h holding) checkExists() error {
	switch info, err := os.Stat(h.trail.end()); {
	case h.folder && (os.IsNotExist(err) || err == nil && info.IsDir()):
		return nil
	case err != nil:
		return problem.Input("%s cannot be used: %w", h.what, err).Hint("check its spelling, or make it")
	case h.folder:
		return problem.Input("%s is not a folder", h.what).Hint("name another")
	case !info.IsDir() && !info.Mode().IsRegular():
		return problem.Input("%s is neither a file nor a folder", h.what).Hint("a socket or a device would lead out of the sandbox")
	}
	return nil
}

// checkAgainst compares the bot's footprint with a sibling's, or with itself.
func (r *reading) checkAgainst(own, other footprint) {
	self := own.bot == other.bot
	whose, hint := "", "keep the two apart"
	if !self {
		whose = " of the bot " + other.bot.Name
		hint += fmt.Sprintf("; if %s has changed, provision it, and if it is gone for good, remove %s", other.bot.Name, other.bot.Places().State)
	}
	refuse := func(h holding, format string, args ...any) {
		r.refuse(h.at, problem.Input("%s %s", h.what, fmt.Sprintf(format, args...)).Hint("%s", hint))
	}
	for i, mine := range own.mounts {
		for j, theirs := range other.mounts {
			a, b := mine.trail.end(), theirs.trail.end()
			switch overlap := (mine.folder || theirs.folder) && (within(a, b) || within(b, a)) || self && a == b; {
			case self && (i == j || overlap && i < j): // The later of the two tells.
			case overlap:
				refuse(mine, "overlaps %s%s", theirs.what, whose)
			case theirs.writable && mine.trail.enters(b):
				refuse(mine, "leads through %s%s, where a bot could plant a link", theirs.what, whose)
			case !self && mine.writable && theirs.trail.enters(a):
				refuse(mine, "would let this bot plant a link on the way to %s%s", theirs.what, whose)
			}
		}
		if i := slices.IndexFunc(other.commands, func(c holding) bool { return c.trail.touches(mine.trail.end()) }); i >= 0 && mine.writable && !self {
			refuse(mine, "would let this bot replace %s for the bot %s", other.commands[i].what, other.bot.Name)
		}
	}
	for _, command := range own.commands {
		if i := slices.IndexFunc(other.mounts, func(m holding) bool { return m.writable && command.trail.touches(m.trail.end()) }); i >= 0 {
			refuse(command, "leads through %s%s, where a bot could replace it", other.mounts[i].what, whose)
		}
	}
}

package bot

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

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

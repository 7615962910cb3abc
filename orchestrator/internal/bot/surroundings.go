package bot

import (
	"cmp"
	"fmt"
	"maps"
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
	siblings, err := r.siblings()
	if err != nil {
		return err
	}
	r.checkSettings(settings)
	r.checkPorts(settings.Ports, siblings)
	r.checkFootprint(settings, siblings)
	return nil
}

// CheckFolder refuses the work folder where Checked would, whatever else is wrong or missing.
func (d *Declaration) CheckFolder() error {
	settings, err := config.LoadBots("")
	if err != nil {
		return err
	}
	siblings, err := d.siblings()
	if err != nil {
		return err
	}
	r := &reading{Declaration: &Declaration{Name: d.Name, WorkFolder: d.WorkFolder, site: d.site}, file: &yamlfile.File{}}
	if r.checkFootprint(settings, siblings); len(r.faults) > 0 {
		return r.faults[0].err
	}
	return nil
}

func (r *reading) checkFootprint(settings *config.Bots, siblings []*Declaration) {
	places := r.site.guardedPlaces(settings.Private)
	for _, socket := range listeningSockets() {
		places = append(places, guarded{"a program's socket", socket, hidden, follow(socket)})
	}
	own := r.footprint()
	own.mounts = slices.DeleteFunc(own.mounts, func(m holding) bool {
		err := cmp.Or(m.checkGuarded(places), m.checkExists())
		r.refuse(m.at, err)
		return err != nil // One fault of it is enough.
	})
	r.checkAgainst(own, own)
	for _, sibling := range siblings {
		r.checkAgainst(own, sibling.footprint())
	}
}

// siblings returns the other bots as they were provisioned, since only so can they run. Until
// d is provisioned itself, those that are only declared count too. So a mistake in a new bot
// never stops an old one.
func (d *Declaration) siblings() ([]*Declaration, error) {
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
			Hint("make one with `sequester runtime add --toolchain NAME`, and pin it there"))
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

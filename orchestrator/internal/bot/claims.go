package bot

import (
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/probes"
)

// usualCredentials are reported even where they are absent.
const usualCredentials = ".ssh .gnupg .aws .config/gh"

// Claims returns what d promises about a sandbox with these mounts, but for the secrets. The
// mounts count only for what d does not name: the runtime, and the Task Host's config, whose
// files lie in scratch.
func Claims(d *Declaration, mounts []isolation.Mount, scratch string, settings *config.Bots) (*probes.Claims, error) {
	siblings, err := d.siblings()
	if err != nil {
		return nil, err
	}
	c := &probes.Claims{
		Work: []isolation.Mount{
			{Source: d.Places().Home, Target: isolation.HomeDir, Writable: true},
			{Source: d.Places().Work, Target: isolation.WorkDir, Writable: true},
		},
		Private: d.privatePlaces(siblings, settings),
		Ports:   d.servers(),
		Foreign: d.foreignServers(siblings, settings.Ports),
	}
	for _, p := range d.Paths {
		c.Paths = append(c.Paths, isolation.Mount{Source: p.Source, Target: p.Target(), Writable: p.Writable})
	}
	declared := slices.Concat(c.Work, c.Paths)
	for _, m := range mounts {
		if slices.ContainsFunc(declared, func(own isolation.Mount) bool { return own.Target == m.Target }) {
			continue
		}
		if c.Runtime = append(c.Runtime, m); within(m.Source, scratch) {
			c.Config = append(c.Config, m.Target)
		}
	}
	host := adapters.Lookup(d.Host).Bot()
	for _, file := range host.Starter(d.Work(settings.Providers[d.Provider].API)) {
		c.Config = append(c.Config, path.Join(isolation.HomeDir, file.Path))
	}
	for _, pattern := range host.Secrets {
		c.Config = append(c.Config, path.Join(isolation.HomeDir, pattern))
	}
	return c, nil
}

func (d *Declaration) privatePlaces(siblings []*Declaration, settings *config.Bots) (places []probes.Place) {
	add := func(what, path string) {
		if path != "" && !slices.ContainsFunc(places, func(p probes.Place) bool { return p.Path == path }) {
			places = append(places, probes.Place{What: what, Path: path})
		}
	}
	addIfThere := func(what, path string) {
		if _, err := os.Stat(path); err == nil {
			add(what, path)
		}
	}
	add("the state folder", string(d.site.state))
	add("the config folder", d.site.config)
	for _, place := range settings.Private {
		addIfThere(place.What, place.Path)
	}
	if d.site.home != "" {
		for _, path := range d.site.inHome(usualCredentials) {
			add("your credentials", path)
		}
		for _, path := range d.site.inHome(usersCredentials) {
			addIfThere("your credentials", path)
		}
	}
	for _, sibling := range siblings {
		add("other bots' work folders", sibling.WorkFolder)
	}
	return places
}

// servers returns the ports that the bot is given.
func (d *Declaration) servers() (servers []probes.Server) {
	for _, port := range d.Egress.Ports {
		server := probes.Server{What: "egress of " + d.Name, Port: port}
		if i := slices.IndexFunc(d.MCP, func(s Server) bool { return s.Port == port }); i >= 0 {
			server.What = fmt.Sprintf("MCP server %s of %s", d.MCP[i].Name, d.Name)
		}
		servers = append(servers, server)
	}
	return servers
}

// foreignServers returns the ports of the other bots and of the daemon that d is not given too.
func (d *Declaration) foreignServers(siblings []*Declaration, daemons []uint16) (foreign []probes.Server) {
	add := func(server probes.Server) {
		if !reaches(d.Egress, server.Port) && !slices.ContainsFunc(foreign, func(s probes.Server) bool { return s.Port == server.Port }) {
			foreign = append(foreign, server)
		}
	}
	for _, sibling := range siblings {
		for _, server := range sibling.servers() {
			add(server)
		}
	}
	for _, port := range daemons {
		add(probes.Server{What: "the daemon's", Port: port})
	}
	return foreign
}

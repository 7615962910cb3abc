package bot

import (
	"errors"
	"maps"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
)

// ownServer is the name under which a bot has the authority's tools.
const ownServer = "sequester"

type writtenServer struct {
	Command []string          `key:"command"`
	Port    yamlfile.Count    `key:"port"`
	Path    string            `key:"path"`
	Env     map[string]string `key:"env"`
	Secrets map[string]string `key:"secrets"`
}

func (r *reading) readEgress(w written) {
	var err error
	if r.Egress, err = reach.Decode(r.egress); err != nil {
		if located, ok := errors.AsType[*reach.Error](err); ok {
			r.refuseLine(located.Line, located.Err)
		} else {
			r.refuse("egress", err)
		}
		r.egressUnread = true
		return
	}
	for _, service := range r.Egress.Services {
		endpoint, _ := service.Endpoint() // Decode has parsed it.
		if line := r.lineReaching(endpoint.Host); line != 0 {
			r.refuseLine(line, problem.Input("%s is reached both directly and as the service %s", endpoint.Host, service.Name).
				Hint("remove this entry: through it the bot would pass the service's limits by"))
		}
	}
	r.readTelegram(strings.TrimSpace(w.HomeChannel))
}

func (r *reading) readTelegram(homeChannel string) {
	service, declared := r.Egress.Telegram()
	switch id, _ := strconv.ParseInt(homeChannel, 10, 64); { // 0 is no chat.
	case !declared && homeChannel != "":
		r.refuse("home_channel", problem.Input("there is a home_channel, but no egress.telegram").Hint("add that, or remove this"))
	case !declared:
	case len(service.Telegram.Users) == 0:
		r.refuseLine(r.egressLine("telegram", "users"), problem.Input("Telegram has no users, so nobody could talk to the bot").Hint("list the numeric id of each"))
	case homeChannel == "":
		r.HomeChannel = service.Telegram.Users[0]
	case !service.Telegram.HasChat(id):
		r.refuse("home_channel", problem.Input("the bot may not write to the chat %.40q", homeChannel).Hint("name one of the users or chats of egress.telegram"))
	default:
		r.HomeChannel = id
	}
}

func (r *reading) readServers(given map[yamlfile.Keyword]writtenServer) {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		w, at := given[key], "mcp."+string(key)
		name, err := parseWord("an MCP server", string(key))
		r.refuse(at, err)
		if name == Gateway || name == ownServer {
			r.refuse(at, problem.Input("the name %s is taken in every bot", name).Hint("choose another"))
		}
		if len(w.Command) == 0 || strings.ContainsRune(strings.Join(w.Command, ""), 0) {
			r.refuse(at, problem.Input("the MCP server %.80q needs a command", key).Hint("write the program and its arguments as a list"))
			w.Command = []string{"/"}
		}
		s := Server{Name: string(key), Command: w.Command, Path: w.Path, Env: r.readEnv(at+".env", w.Env), Secrets: w.Secrets}
		if w.Port == 0 {
			r.checkInside(at, s)
		} else {
			r.readOutside(at, w, &s)
		}
		r.MCP = append(r.MCP, s)
	}
	for _, s := range r.Outside() {
		r.Egress.Ports = append(r.Egress.Ports, s.Port)
	}
	slices.Sort(r.Egress.Ports)
	r.Egress.Ports = slices.Compact(r.Egress.Ports)

	before := len(r.faults)
	for _, port := range r.Egress.Ports {
		r.refuseLine(r.portLine(port), isolation.ValidatePorts([]uint16{port}))
	}
	if len(r.faults) == before {
		r.refuseLine(r.egressLine("ports"), isolation.ValidatePorts(r.Egress.Ports))
	}
}

func (r *reading) checkInside(at string, s Server) {
	if len(s.Secrets) > 0 {
		r.refuse(at+".secrets", problem.Input("the MCP server %s would run inside the sandbox, where the bot could read its secrets", s.Name).
			Hint("give it a port, so that it runs outside"))
	}
	if s.Path != "" {
		r.refuse(at+".path", problem.Input("the MCP server %s has a path but no port", s.Name).Hint("on stdio it needs neither"))
	}
}

func (r *reading) readOutside(at string, w writtenServer, s *Server) {
	for i, word := range s.Command {
		s.Command[i] = r.site.expand(word)
	}
	for i, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		s.Env[i] = name + "=" + r.site.expand(value)
	}
	if !filepath.IsAbs(s.Command[0]) {
		r.refuse(at+".command", problem.Input("%.200q is not an absolute path", s.Command[0]).
			Hint("a service has no shell and not your PATH: write a list, as in [/usr/local/bin/server, --port, %d]", w.Port))
	}
	if !reach.PlainPath(s.Path) {
		r.refuse(at+".path", problem.Input("%.80q is not the path of a URL", s.Path).Hint("write it as in /mcp"))
	}
	for _, variable := range slices.Sorted(maps.Keys(s.Secrets)) {
		if _, set := w.Env[variable]; set || !isVariable(variable) {
			r.refuse(at+".secrets."+variable, problem.Input("the variable %.80q cannot take a secret", variable).
				Hint("write VARIABLE: SECRET, with a variable that `env` does not set"))
		}
	}
	port := uint16(min(w.Port, math.MaxUint16))
	switch other := slices.IndexFunc(r.MCP, func(o Server) bool { return o.Port == port }); {
	case w.Port > math.MaxUint16:
		r.refuse(at+".port", problem.Input("%d is not a port", w.Port).Hint("give a number from 1 to 65535"))
	case other >= 0:
		r.refuse(at+".port", problem.Input("port %d is that of the MCP server %s too", port, r.MCP[other].Name).Hint("give each its own"))
	}
	s.Port = port
}

// portLine is the line that opens a port of the machine's loopback.
func (r *reading) portLine(port uint16) int {
	if i := slices.IndexFunc(r.MCP, func(s Server) bool { return s.Port == port }); i >= 0 {
		return r.line("mcp." + r.MCP[i].Name + ".port")
	}
	return r.egressLine("ports", strconv.Itoa(int(port)))
}

// lineReaching returns the line that lets the bot connect straight to target, or 0.
func (r *reading) lineReaching(target reach.Host) int {
	if isLocal(target) && slices.Contains(r.Egress.Ports, target.Port) {
		return r.portLine(target.Port)
	}
	for _, host := range r.Egress.Hosts {
		if covers(r.Egress, host, target) {
			return r.egressLine("hosts", host.String())
		}
	}
	return 0
}

// covers reports whether an entry of p.Hosts may lead to target. Where p opens the loopback,
// any name may.
func covers(p reach.Policy, entry, target reach.Host) bool {
	loopback := slices.ContainsFunc(p.Networks, func(n netip.Prefix) bool { return n.Addr().IsLoopback() })
	return reach.Policy{Hosts: []reach.Host{entry}}.Lists(target) || loopback && isLocal(target) && entry.Port == target.Port
}

func isLocal(host reach.Host) bool {
	address, _ := host.Address()
	return address.IsLoopback()
}

func local(port uint16) reach.Host { return reach.Host{Name: "127.0.0.1", Port: port} }

// localService returns the service that leads to a port of the machine's loopback, or "".
func localService(p reach.Policy, port uint16) string {
	for _, service := range p.Services {
		if endpoint, _ := service.Endpoint(); isLocal(endpoint.Host) && endpoint.Host.Port == port {
			return service.Name
		}
	}
	return ""
}

// reaches reports whether p leads, in any way, to a port of the machine's loopback.
func reaches(p reach.Policy, port uint16) bool {
	return slices.Contains(p.Ports, port) || localService(p, port) != "" ||
		slices.ContainsFunc(p.Hosts, func(h reach.Host) bool { return covers(p, h, local(port)) })
}

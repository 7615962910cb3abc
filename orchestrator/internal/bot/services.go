package bot

import "os"

// Gateway is the name of the service that is the bot itself.
const Gateway = "gateway"

// DaemonUnit is the user unit of the daemon, which all bots share.
const DaemonUnit = "sequester-user.service"

// Service is a process that is kept running for a bot. The gateway has only a Name, a Unit
// and a Label.
type Service struct {
	Server
	// Unit is its name to systemd, and Label to launchd.
	Unit  string `json:"unit"`
	Label string `json:"label"`
}

// UnitPrefix begins the name of each of a bot's units, and of no other bot's.
func UnitPrefix(name string) string { return "sequester-bot-" + name + "." }

// Services returns the MCP servers that run outside, and last the gateway.
func (d *Declaration) Services() []Service {
	var services []Service
	for _, server := range append(d.Outside(), Server{Name: Gateway}) {
		services = append(services, Service{server, UnitPrefix(d.Name) + server.Name + ".service", "sequester.bot." + d.Name + "." + server.Name})
	}
	return services
}

// Program is the path by which services start this executable.
func Program() (string, error) { return os.Executable() }

package bot

import (
	"strconv"

	"github.com/sequester/sequester/internal/shift"
)

// Work is what the host is to do, given the API that the bot's provider speaks.
func (d *Declaration) Work(api string) shift.Work {
	gateway := &shift.Gateway{}
	if service, declared := d.Egress.Telegram(); declared {
		gateway.Telegram = &shift.Telegram{Service: service.Name, Users: service.Telegram.Users, HomeChannel: strconv.FormatInt(d.HomeChannel, 10)}
	}
	for _, s := range d.MCP {
		server := shift.MCPServer{Name: s.Name, Port: s.Port, Path: s.Path}
		if s.Port == 0 { // The bot learns nothing of how one is started outside.
			server.Command, server.Env = s.Command, s.Env
		}
		gateway.MCP = append(gateway.MCP, server)
	}
	return shift.Work{
		API: api, Provider: d.Provider, Model: d.Model, Instructions: d.Instructions,
		Proxy: len(d.Egress.Hosts) > 0, Env: d.Env, Gateway: gateway,
	}
}

package broker

import (
	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/broker/internal/egress"
)

type (
	// Egress carries one sandbox's connections to the hosts, ports and services that its
	// policy lists. It speaks in internal types, so no other module can use it.
	Egress = egress.Egress
	// EgressOptions say what an Egress allows, and where it is recorded.
	EgressOptions = egress.Options
	// Secrets is the store of the credentials of services and of MCP servers.
	Secrets = credential.Secrets
)

// NewEgress dials nothing. It fails unless each service's secret is stored for its URL.
func NewEgress(o EgressOptions) (*Egress, error) { return egress.New(o) }

// ServerDestination names a bot's MCP server as a place to which a secret goes.
func ServerDestination(server string) string { return credential.ServerDestination(server) }

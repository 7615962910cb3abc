package orchestrator

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/config"
)

const capabilityVariable = "SEQUESTER_CAPABILITY"

// Agent is an app's side of the authority. Its methods speak in internal types, and so
// serve only the command.
type Agent struct {
	// Identity is the path of its identity file.
	Identity string
	// Authority is a URL or the path of a socket, for an agent with no identity file yet.
	// The default is this user's own daemon.
	Authority string
	// CAFile holds the only certificates that may vouch for Authority.
	CAFile string
	// AllowHTTP lets Authority be off loopback without TLS.
	AllowHTTP bool
}

// address is where the flags say that the authority is.
func (a Agent) address() (at actorclient.Address, err error) {
	if a.Authority == "" {
		settings, err := config.LoadAuthority("")
		if err != nil {
			return at, err
		}
		a.Authority = settings.Socket
	}
	if at, err = actorclient.ParseAddress(a.Authority); err != nil {
		return at, err
	}
	if at.InTheClear() && !a.AllowHTTP {
		return at, problem.Input("the credential and memory would travel to %s in the clear", at).
			Hint("use https, or, on a network that only the authority's own containers share, add --allow-http")
	}
	at.CAFile, err = doorCA(a.CAFile, at.URL)
	return at, err
}

// doorCA returns the absolute path of a door's CA file, or "". If none is named, an https
// URL has the one that every other command takes from the environment.
func doorCA(named, url string) (string, error) {
	if named == "" && strings.HasPrefix(strings.ToLower(url), "https://") {
		named = os.Getenv(client.CAVariable)
	}
	switch {
	case named == "":
		return "", nil
	case strings.Contains(named, "-----BEGIN"):
		return "", problem.Input("--ca or %s holds a certificate or a key, not a path", client.CAVariable).Hint("save the certificate in a file, and name that")
	}
	return filepath.Abs(named)
}

// ServeMCP is the MCP server on stdio. With SEQUESTER_CAPABILITY set it acts under that
// capability alone, and needs no identity.
func (a Agent) ServeMCP(ctx context.Context, in io.ReadCloser, out io.WriteCloser, version string) error {
	door, err := a.client()
	if err != nil {
		return err
	}
	defer door.Close()
	return authority.RelayTools(ctx, in, out, door, version)
}

func (a Agent) client() (*actorclient.Client, error) {
	capability, narrowed := os.LookupEnv(capabilityVariable)
	capability = strings.TrimSpace(capability)
	switch {
	case narrowed && !actor.LooksLikeCapability(capability):
		// An empty one must not give a helper all of its minter's authority.
		return nil, problem.Input("%s is set, and holds no capability", capabilityVariable).Hint("put in it the cap that cap_mint returned, or unset it")
	case a.Identity != "" && (a.Authority != "" || a.CAFile != ""):
		return nil, problem.Input("the identity file says where its authority is").Hint("leave out --authority and --ca")
	case a.Identity != "":
		door, err := actorclient.Open(a.Identity)
		if err == nil && narrowed {
			door = door.With(capability)
		}
		return door, err
	case !narrowed:
		return nil, problem.Input("there is no credential").Hint("name the file that `sequester pair` made with --identity, or set %s", capabilityVariable)
	}
	at, err := a.address()
	if err != nil {
		return nil, err
	}
	return at.ClientWith(capability)
}

package terminal

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/sequester/sequester/terminal/internal/dial"
	"github.com/sequester/sequester/terminal/internal/keeper"
	"github.com/sequester/sequester/terminal/internal/protocol"
	"github.com/sequester/sequester/terminal/internal/relay"
)

// These are internal types, and so serve only the daemon.
type (
	// PublicKey is an owner's, an agent's or a requester's.
	PublicKey = protocol.PublicKey
	// Sandbox is one that a terminal can enter.
	Sandbox = keeper.Sandbox
	// Shell is what Sandbox.Open returns.
	Shell = keeper.Shell
	// Use names the grant that Sandbox.Open must spend.
	Use = keeper.Use
	// Relay is the built-in relay, an http.Handler.
	Relay = relay.Relay
)

// The errors of Sandbox.Open that a requester is told.
var (
	ErrUsed = keeper.ErrUsed
	ErrBusy = keeper.ErrBusy
	ErrGone = keeper.ErrGone
)

// ParsePublicKey reads a key in hex or as an npub. Its errors never quote text.
func ParsePublicKey(text string) (PublicKey, error) { return protocol.ParsePublicKey(text) }

// CheckRelayURL refuses what is not wss://, or ws:// on loopback.
func CheckRelayURL(url string) error { return dial.CheckURL(url) }

// Agent is a daemon's part in its terminals.
type Agent struct {
	key   protocol.Key
	owner PublicKey
	dir   string
}

// NewAgent makes the agent's key of a secret. dir is a private folder, which must last.
func NewAgent(secret [32]byte, owner PublicKey, dir string) (*Agent, error) {
	key, err := protocol.KeyFromSecret(secret)
	return &Agent{key, owner, dir}, err
}

// Public returns the agent's public key.
func (a *Agent) Public() PublicKey { return a.key.Public() }

// file is of this pair of keys alone, so that a change of owner loses no owner's records.
func (a *Agent) file(kind string) string {
	return filepath.Join(a.dir, kind+"-"+string(a.Public()[:16])+"-"+string(a.owner[:16])+".json")
}

// NewRelay returns a relay for this agent's events.
func (a *Agent) NewRelay() (*Relay, error) {
	return relay.New(relay.Options{Owner: a.owner, Agent: a.Public(), File: a.file("relay")})
}

// Keeper opens the terminals that the owner has granted, and closes them when a grant stops holding.
type Keeper struct {
	keeper *keeper.Keeper
	conn   *dial.Conn
}

// NewKeeper contacts nobody yet. sandboxes lists those that live, with a channel that is
// closed when that list is out of date.
func (a *Agent) NewKeeper(relayURL string, sandboxes func() ([]Sandbox, <-chan struct{}), log *slog.Logger) (*Keeper, error) {
	conn, err := dial.New(relayURL, "")
	if err != nil {
		return nil, err
	}
	k, err := keeper.New(keeper.Options{Key: a.key, Owner: a.owner, Relay: conn, Sandboxes: sandboxes, File: a.file("seen"), Log: log})
	return &Keeper{k, conn}, err
}

// Run outlasts any failure of the relay. It returns once ctx has ended, and every terminal with it.
func (k *Keeper) Run(ctx context.Context) {
	defer k.conn.Close()
	k.keeper.Run(ctx)
}

// Status asks nothing of the relay.
func (k *Keeper) Status() keeper.Status {
	status := k.keeper.Status()
	status.Drops["unreadable"] = k.conn.Drops()
	return status
}

// End bars a session whatever the relay says, and reports whether it closed a terminal.
func (k *Keeper) End(ctx context.Context, session string) (wasLive bool, err error) {
	return k.keeper.End(ctx, session)
}

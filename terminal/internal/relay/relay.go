// Package relay is a minimal NIP-01 relay for the events of one agent's
// terminals. Anyone who can reach it may read, as on any relay. Only the owner,
// the agent and the members of the owner's roster may write. It logs nothing.
//
// Neither end trusts it, so its checks guard its own memory and time, not a sandbox.
package relay

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

const (
	maxPeers = 64
	// maxPeersPerAddress does not apply to loopback, whence a tunnel brings everyone.
	maxPeersPerAddress = 8
)

// Options says whom a relay serves.
type Options struct {
	Owner, Agent protocol.PublicKey
	// File keeps the owner's roster, delegations and revocations. If it is empty, a restart loses them.
	File string
}

// Drops counts what a relay turned away.
type Drops struct {
	Connections uint64 `json:"connections"` // past the limit, or from a web page
	Oversized   uint64 `json:"oversized"`
	Malformed   uint64 `json:"malformed"`
	Refused     uint64 `json:"refused"` // for their kind or author, or past a limit
	Stale       uint64 `json:"stale"`   // expired, replaced, deleted, repeated or from the future
	Forged      uint64 `json:"forged"`
	Unread      uint64 `json:"unread"` // not passed on to a slow reader
}

// Relay is an http.Handler for WebSocket connections.
type Relay struct {
	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup
	now     func() nostr.Timestamp

	mu     sync.Mutex
	store  *store
	frames recent
	peers  []*peer // oldest first
	drops  Drops
}

// New returns a relay that holds what its file has kept.
func New(options Options) (*Relay, error) {
	s, err := openStore(options)
	if err != nil {
		return nil, err
	}
	r := &Relay{store: s, now: nostr.Now}
	r.life, r.end = context.WithCancel(context.Background())
	return r, nil
}

// Close ends every connection, which an http.Server does not do for WebSockets.
func (r *Relay) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.serving.Wait()
}

// Drops returns the counts so far.
func (r *Relay) Drops() Drops {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.drops
}

func (r *Relay) count(counter *uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*counter++
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// No page needs the relay, and comparing Origin with Host would admit a rebound name.
	if request.Header.Get("Origin") != "" {
		r.count(&r.drops.Connections)
		http.Error(w, "this relay serves no web page", http.StatusForbidden)
		return
	}
	from, _ := netip.ParseAddrPort(request.RemoteAddr)
	p := newPeer(r, from.Addr())
	defer p.end()
	if !r.join(p) {
		http.Error(w, "this relay has too many connections", http.StatusServiceUnavailable)
		return
	}
	defer r.part(p)
	ws, err := websocket.Accept(w, request, nil)
	if err != nil {
		return
	}
	defer ws.CloseNow() //nolint:errcheck // The peer is gone.
	p.serve(ws)
}

func (r *Relay) join(p *peer) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	neighbours := 0
	for _, other := range r.peers {
		if other.from == p.from && p.from.IsValid() && !p.from.IsLoopback() {
			neighbours++
		}
	}
	if r.life.Err() != nil || neighbours == maxPeersPerAddress || len(r.peers) == maxPeers && !r.evict() {
		r.drops.Connections++
		return false
	}
	r.peers = append(r.peers, p)
	r.serving.Add(1)
	return true
}

// evict ends the oldest connection of whoever has most, where those that have written nothing
// count as one. Else a gateway could hold them all, and so keep out the owner's revocation.
func (r *Relay) evict() bool {
	held, most := map[protocol.PublicKey]int{}, 0
	for _, p := range r.peers {
		if p.writer != r.store.Agent {
			held[p.writer]++
			most = max(most, held[p.writer])
		}
	}
	if most < 2 {
		return false
	}
	at := slices.IndexFunc(r.peers, func(p *peer) bool { return held[p.writer] == most })
	r.peers[at].end()
	r.peers = slices.Delete(r.peers, at, at+1)
	r.drops.Connections++
	return true
}

func (r *Relay) part(p *peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers = slices.DeleteFunc(r.peers, func(other *peer) bool { return other == p })
	r.serving.Done()
}

package orchestrator

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const pairingPoll = 200 * time.Millisecond

// Pair makes the agent an actor, unless it is one. It tells show the code, and waits for the
// owner. With openTCP it first has this user's own daemon open a port, for apps that take a URL.
func (a Agent) Pair(ctx context.Context, name string, openTCP bool, show func(actor.Pairing) error) (*actorclient.Paired, error) {
	identity, err := a.identityOf(name)
	if err != nil {
		return nil, err
	}
	if openTCP {
		if identity.URL, err = openOwnDoor(ctx, identity.Socket); err != nil {
			return nil, err
		}
	}
	self, err := whoIs(ctx, identity)
	switch {
	case err == nil && openTCP:
		err = identity.Save(a.Identity)
	case errors.Is(err, actor.ErrUnknown):
		// The owner may have removed the key because it was stolen, so it is never offered again.
		identity.Rekey()
		fallthrough
	case errors.Is(err, actor.ErrPending):
		self, err = a.awaitOwner(ctx, identity, show)
	}
	if err != nil {
		return nil, err
	}
	return &actorclient.Paired{Name: self.Name, Key: self.Key, File: a.Identity, Socket: identity.Socket, URL: identity.URL, Token: identity.Token()}, nil
}

// identityOf returns the identity that is on file, or a new one, and settles the file's path.
func (a *Agent) identityOf(name string) (*actorclient.Identity, error) {
	fresh, err := actorclient.New(name)
	if err != nil {
		return nil, err
	}
	if a.Identity == "" {
		dir, err := home.ConfigDir()
		if err != nil {
			return nil, err
		}
		a.Identity = filepath.Join(dir, "identities", fresh.Name+".json")
	}
	if a.Identity, err = filepath.Abs(a.Identity); err != nil {
		return nil, err
	}
	kept, err := actorclient.Load(a.Identity)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		at, err := a.address()
		fresh.MoveTo(at)
		return fresh, err
	case err != nil:
		return nil, err
	case kept.Name != fresh.Name:
		return nil, problem.Input("%s is the identity of %s", a.Identity, kept.Name).Hint("name another file with --identity")
	case a.Authority == "":
		return kept, nil
	}
	// Whoever is shown a token can use it wherever its key is paired.
	at, err := a.address()
	if err == nil && (at.Socket != "" && at.Socket != kept.Socket || at.URL != "" && at.URL != kept.URL) {
		err = problem.Input("%s is for the authority at %s", a.Identity, kept.Address()).
			Hint("name another file with --identity; if it is the same authority, change the address in the file")
	}
	return kept, err
}

func openOwnDoor(ctx context.Context, socket string) (url string, err error) {
	state, err := home.FindState()
	if err != nil {
		return "", err
	}
	notOurs := problem.Refused("only the owner of a running daemon can open its port").Hint("start `sequester serve`, or ask its owner for the URL and name that with --authority")
	daemon, err := client.FindLocal(ctx, state)
	if err != nil || daemon == nil {
		return "", errors.Join(err, notOurs)
	}
	defer daemon.Close()
	door, err := client.Do[actor.Door](ctx, daemon, http.MethodPost, doorRoute, struct{}{})
	switch {
	case err != nil:
		return "", err
	case door.Socket != socket:
		return "", notOurs
	}
	return door.URL, nil
}

func whoIs(ctx context.Context, identity *actorclient.Identity) (actor.Identity, error) {
	door, err := identity.Client()
	if err != nil {
		return actor.Identity{}, err
	}
	defer door.Close()
	return door.WhoAmI(ctx)
}

// awaitOwner saves the key once the authority has answered, and before anyone can approve it.
func (a Agent) awaitOwner(ctx context.Context, identity *actorclient.Identity, show func(actor.Pairing) error) (self actor.Identity, err error) {
	door, err := identity.Client()
	if err != nil {
		return self, err
	}
	defer door.Close()
	pairing, err := door.Pair(ctx)
	if err != nil {
		return self, err
	}
	if err := identity.Save(a.Identity); err != nil {
		return self, err
	}
	if err := show(pairing); err != nil {
		return self, err
	}
	for err = actor.ErrPending; errors.Is(err, actor.ErrPending); self, err = door.WhoAmI(ctx) {
		time.Sleep(pairingPoll)
	}
	if errors.Is(err, actor.ErrUnknown) {
		err = problem.Refused("the code %s was not approved in time", pairing.Code).Hint("run this again for a new one")
	}
	return self, err
}

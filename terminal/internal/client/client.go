// Package client is the owner's and the requester's side of a terminal. It needs only the
// relay, which it does not trust: the agent's key is in the address, and the agent names the owner.
package client

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/terminal/internal/dial"
	"github.com/sequester/sequester/terminal/internal/protocol"
)

// Options say where to go, and as whom.
type Options struct {
	// Address is the relay's URL, "#" and the agent's public key.
	Address string
	KeyFile string
	// CAFile, if set, holds the certificates to trust in place of the system's.
	CAFile string
}

// Client acts with one key in one agent's channel.
type Client struct {
	relay   *dial.Conn
	key     protocol.Key
	keyFile string
	agent   protocol.PublicKey
	channel string
}

// Open connects to the relay.
func Open(ctx context.Context, options Options) (*Client, error) {
	url, agent, err := parseAddress(options.Address)
	if err != nil {
		return nil, err
	}
	key, err := loadKey(options.KeyFile)
	if err != nil {
		return nil, err
	}
	relay, err := dial.Relay(ctx, url, options.CAFile)
	if err != nil {
		return nil, err
	}
	return &Client{relay, key, options.KeyFile, agent, protocol.Channel(agent)}, nil
}

// Close hangs up.
func (c *Client) Close() { c.relay.Close() }

// store publishes an event and reads it back, since a relay can say yes and keep nothing.
func (c *Client) store(ctx context.Context, event nostr.Event) error {
	if err := c.relay.Publish(ctx, event); err != nil {
		return err
	}
	held, err := c.relay.Query(ctx, nostr.Filter{IDs: []string{event.ID}})
	if err == nil && !slices.ContainsFunc(held, func(e nostr.Event) bool { return protocol.Verify(e) == nil }) {
		return problem.Refused("the relay took the event, but does not show it").Hint("try again, or use another relay")
	}
	return err
}

func parseAddress(address string) (url string, agent protocol.PublicKey, err error) {
	url, key, _ := strings.Cut(strings.TrimSpace(address), "#")
	if agent, err = protocol.ParsePublicKey(key); err != nil {
		return "", "", problem.Input("the address does not end in # and the agent's public key").
			Hint("`sequester terminal status` prints it on the daemon's machine")
	}
	return url, agent, nil
}

// SameAgent reports whether two addresses lead to one daemon.
func SameAgent(address, other string) bool {
	_, a, err := parseAddress(address)
	_, b, _ := parseAddress(other)
	return err == nil && a == b
}

func loadKey(path string) (protocol.Key, error) {
	if _, err := protocol.ParseKey(path); err == nil {
		return protocol.Key{}, problem.Input("a key was given where its file is wanted").
			Hint("other users and the shell's history can see arguments and variables; replace this key")
	}
	key, err := protocol.LoadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		return key, problem.Input("%w", err).Hint("make one with `sequester terminal key create FILE`")
	}
	return key, err
}

// Identity is the public half of a key file.
type Identity struct {
	File string `json:"file"`
	Key  string `json:"key"`
}

// NewIdentity makes a key in a file that must not exist.
func NewIdentity(path string) (*Identity, error) {
	made, err := identity(path, protocol.CreateKey)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, problem.Input("%w", err).Hint("name a file in a folder that exists and can be written")
	}
	return made, err
}

// ReadIdentity reads a key file.
func ReadIdentity(path string) (*Identity, error) { return identity(path, loadKey) }

func identity(path string, get func(string) (protocol.Key, error)) (*Identity, error) {
	key, err := get(path)
	if err != nil {
		return nil, err
	}
	return &Identity{path, key.Public().Npub()}, nil
}

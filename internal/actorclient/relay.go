package actorclient

import (
	"context"
	"encoding/json"

	"github.com/sequester/sequester/internal/actor"
)

// maxRelayed is more than any pairing or permit, and less than a device can be sent.
const maxRelayed = 16 << 10

// Relay carries what a device has signed to the door. It has no credential of its own.
type Relay struct{ client *Client }

// NewRelay takes an address as an Identity has it.
func NewRelay(socket, url, caFile string) (*Relay, error) {
	client, err := Address{socket, url, caFile}.ClientWith("")
	if err != nil {
		return nil, err
	}
	return &Relay{client}, nil
}

// Close drops the connections that are idle.
func (r *Relay) Close() { r.client.Close() }

// Pair delivers a device's request to pair.
func (r *Relay) Pair(ctx context.Context, signed []byte) (pairing actor.Pairing, err error) {
	answer, err := r.client.send(ctx, request{route: actor.PairingsRoute, mediaType: jsonType, body: signed, patience: patience, maxAnswer: maxRelayed})
	if err == nil && (json.Unmarshal(answer, &pairing) != nil || pairing.Code == "") {
		err = r.client.garbled()
	}
	return pairing, err
}

// Permit delivers a device's request, and returns the receipt of its answer, which is for
// the device to verify. It waits if the request is held for the owner.
func (r *Relay) Permit(ctx context.Context, signed []byte) ([]byte, error) {
	return r.client.send(ctx, request{route: actor.PermitsRoute, mediaType: "text/plain", body: signed, patience: actor.MaxHold + patience, maxAnswer: maxRelayed})
}

package actorclient

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/sequester/sequester/internal/actor"
)

// maxRelayed is more than any pairing or permit, and less than a device can be sent.
const maxRelayed = 16 << 10

// Relay carries what a device has signed to the door. It has no credential of its own.
type Relay struct{ client *Client }

// NewRelay takes an address as an Identity has it.
func NewRelay(socket, url, caFile string) (*Relay, error) {
	client, err := (&Identity{Socket: socket, URL: url, CAFile: caFile}).anonymousClient()
	if err != nil {
		return nil, err
	}
	return &Relay{client}, nil
}

// Close drops the connections that are idle.
func (r *Relay) Close() { r.client.Close() }

// Pair delivers a device's request to pair.
func (r *Relay) Pair(ctx context.Context, signed []byte) (pairing actor.Pairing, err error) {
	answer, err := r.post(ctx, patience, actor.PairingsRoute, "application/json", signed)
	if err == nil && (json.Unmarshal(answer, &pairing) != nil || pairing.Code == "") {
		err = r.client.garbled()
	}
	return pairing, err
}

// Permit delivers a device's request, and returns the receipt of its answer, which is for
// the device to verify. It waits if the request is held for the owner.
func (r *Relay) Permit(ctx context.Context, signed []byte) ([]byte, error) {
	return r.post(ctx, actor.MaxHold+patience, actor.PermitsRoute, "text/plain", signed)
}

func (r *Relay) post(ctx context.Context, limit time.Duration, route, mediaType string, body []byte) ([]byte, error) {
	c := r.client
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", mediaType)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxRelayed+1))
	switch {
	case err != nil:
		return nil, c.unreachable(err)
	case response.StatusCode != http.StatusOK:
		return nil, c.refusal(response.StatusCode, data)
	case len(data) > maxRelayed:
		return nil, c.garbled()
	}
	return data, nil
}

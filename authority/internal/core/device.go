package core

import (
	"context"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

// permitLife is how long after asking a device may act, besides any wait for the owner.
const permitLife = 30 * time.Second

// DeviceRequest is a signed request of a device that this authority knows.
type DeviceRequest struct {
	caller  *Caller
	request actor.Request
}

// ReadDeviceRequest authenticates a request. It records nothing.
func (a *Authority) ReadDeviceRequest(signed []byte) (*DeviceRequest, error) {
	request, err := actor.ParseRequest(signed)
	if err != nil {
		return nil, err
	}
	c := &Caller{authority: a, key: request.Key, kind: actor.Device}
	if err := a.identify(c); err != nil {
		return nil, err
	}
	return &DeviceRequest{c, request}, nil
}

// Answer decides the request, and returns the index of the permit, whose receipt is for
// the device. A nonce gets one answer. Anyone who has seen a request can send it again, so
// a replay is actor.ErrReplayed and records nothing. Only then may admit turn it away.
func (r *DeviceRequest) Answer(ctx context.Context, admit func(*Caller) error) (permit uint64, _ actor.Decision, err error) {
	a, asked := r.caller.authority, r.caller.authority.now()
	record := actor.PermitRecord{Key: r.caller.key, Request: r.request.Digest(), Nonce: r.request.NonceDigest()}
	replayed := problem.Refused("%w", actor.ErrReplayed).Hint("have the device ask again, with a new nonce")

	if _, busy := r.caller.member.asking.LoadOrStore(record.Nonce, true); busy {
		return 0, actor.Decision{}, replayed
	}
	defer r.caller.member.asking.Delete(record.Nonce)
	if used, err := a.options.Log.Get(record.UsedNonce().Key); err != nil {
		return 0, actor.Decision{}, err
	} else if used != nil {
		return 0, actor.Decision{}, replayed
	}
	if err := admit(r.caller); err != nil {
		return 0, actor.Decision{}, err
	}

	q := r.caller.prepare(actor.Call{Via: actor.ViaDevice, Scope: r.request.Scope, Input: []byte(r.request.Params)})
	q.follow = func(c *change, d actor.Decision) {
		// A device has no clock, and counts the life from when it made its nonce.
		record.Allowed, record.Reason, record.Expires = d.Allowed, d.Reason, c.at.Unix()+int64((permitLife+max(0, c.at.Sub(asked))).Seconds())
		c.records, c.values = append(c.records, record), append(c.values, record.UsedNonce())
	}
	decision, err := r.caller.decide(ctx, q)
	return decision.Entry + 1, decision, err
}

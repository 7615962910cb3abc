package core

import (
	"context"
	"time"

	"github.com/sequester/sequester/authority/internal/amount"
	"github.com/sequester/sequester/internal/actor"
)

// permitLife is how long after asking a device may act, besides any wait for the owner.
const permitLife = 30 * time.Second

// DeviceRequest is a signed request of a device that this authority knows.
type DeviceRequest struct {
	*Caller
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
// the device. A nonce gets one answer; after that it is only denied.
func (r *DeviceRequest) Answer(ctx context.Context) (permit uint64, _ actor.Decision, err error) {
	a, asked := r.authority, r.authority.now()
	q := r.prepare(actor.Call{Via: actor.ViaDevice, Scope: r.request.Scope, Input: []byte(r.request.Params)})
	record := actor.PermitRecord{Key: r.key, Request: r.request.Digest(), Nonce: r.request.NonceDigest()}

	_, replayed := r.member.asking.LoadOrStore(record.Nonce, true)
	if !replayed {
		defer r.member.asking.Delete(record.Nonce)
		used, err := a.options.Log.Get(record.UsedNonce().Key)
		if err != nil {
			return 0, actor.Decision{}, err
		}
		replayed = used != nil
	}
	if replayed {
		q.unfit = &amount.Fault{Reason: actor.NonceReplayed, Explanation: "the nonce was used before"}
	}

	q.follow = func(c *change, d actor.Decision) {
		// A device has no clock, and counts the life from when it made its nonce.
		record.Allowed, record.Reason, record.Expires = d.Allowed, d.Reason, c.at.Unix()+int64((permitLife+max(0, c.at.Sub(asked))).Seconds())
		c.records, c.values = append(c.records, record), append(c.values, record.UsedNonce())
	}
	decision, err := r.decide(ctx, q)
	return decision.Entry + 1, decision, err
}

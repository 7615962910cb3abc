package actordoor

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/edge"
)

// Permits returns the route on which devices ask. prove gives an entry's receipt.
//
// A device's credential is its signature on the body, which anyone who has seen it can send
// again. So a request is a stranger's until its nonce proves new: a replay reaches neither
// the ledger nor the limits of its device.
func Permits(prove func(index uint64) ([]byte, error)) func(*Door) {
	return func(d *Door) {
		d.Handle(Route{Pattern: http.MethodPost + " " + actor.PermitsRoute, MaxBody: actor.MaxRequest, Open: true}, func(c *Call) error {
			index, err := d.decidePermit(c)
			if err != nil {
				return err
			}
			receipt, err := prove(index)
			if err == nil {
				c.W.Send("text/plain; charset=utf-8", receipt)
			}
			return err
		})
	}
}

func (d *Door) decidePermit(c *Call) (index uint64, err error) {
	signed, err := c.Body()
	if err != nil {
		return 0, err
	}
	request, err := d.options.Authority.ReadDeviceRequest(signed)
	if problem.IsInput(err) {
		return 0, cmp.Or(c.meterStranger(), err)
	} else if err != nil {
		return 0, err
	}
	index, _, err = request.Answer(c.R.Context(), c.Admit)
	if errors.Is(err, actor.ErrReplayed) {
		refusal := edge.Tell(http.StatusConflict, err)
		refusal.Reason = string(actor.NonceReplayed)
		return 0, cmp.Or(c.meterStranger(), error(refusal))
	}
	return index, err
}

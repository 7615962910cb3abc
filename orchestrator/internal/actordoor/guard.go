package actordoor

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/edge"
)

// guard lets a request through to its handler, or says why not.
func (c *Call) guard() error {
	if c.IsCrossSite() {
		return edge.Refuse(http.StatusForbidden, "the request comes from another site's page", "call the door from a program, not from a browser")
	}
	if !c.route.Open {
		token, err := takeToken(c.R.Header)
		if err != nil {
			return err
		}
		caller, err := c.door.options.Authority.Authenticate(token)
		if err != nil {
			return err
		}
		if err := c.Admit(caller); err != nil {
			return err
		}
	}
	if c.R.ContentLength > c.route.MaxBody {
		return edge.TooLarge(c.route.MaxBody)
	}
	c.R.Body = http.MaxBytesReader(c.W, c.R.Body, c.route.MaxBody)
	return nil
}

// takeToken removes every credential, and returns the actor's. A provider's SDK may send
// it twice, or beside a key from its environment, which is dropped.
func takeToken(header http.Header) (string, error) {
	offered := slices.Clone(header.Values("X-Api-Key"))
	for _, value := range header.Values("Authorization") {
		if scheme, token, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Bearer") {
			offered = append(offered, strings.TrimSpace(token))
		}
	}
	header.Del("X-Api-Key")
	header.Del("Authorization")
	ours := slices.Compact(slices.DeleteFunc(offered, func(token string) bool {
		return !strings.HasPrefix(token, actor.TokenPrefix) && !strings.HasPrefix(token, actor.CapabilityPrefix)
	}))
	switch len(ours) {
	case 0:
		return "", problem.Refused("%w: the request has no actor's token and no capability", actor.ErrUnknown).
			Hint("send the header `Authorization: Bearer TOKEN`; `sequester wire` and `sequester pair` make a token")
	case 1:
		return ours[0], nil
	}
	return "", problem.Refused("%w: the request has more than one credential", actor.ErrUnknown).Hint("send one")
}

// Admit makes the call an actor's, within that actor's limits. A credential that has ended
// gets a few more denials on the record, and is then turned away without one.
func (c *Call) Admit(caller *authority.Caller) error {
	c.Caller = caller
	if why := caller.Ended(); why != "" && !c.door.ended.allow(caller.Name()) {
		return unauthorized(why, problem.Refused("the credential has ended (%s)", why).Hint("pair again, or mint a new capability"))
	}
	release, ok := c.door.requests.Take(caller.Name(), requestsPerActor, math.MaxInt)
	if !ok {
		return edge.Refuse(http.StatusTooManyRequests, fmt.Sprintf("%s has %d requests open, which is the limit", caller.Name(), requestsPerActor), "try again when one has ended")
	}
	c.release = release
	return nil
}

// meterStranger counts a request that is nobody's. It is never asked about an actor's,
// so a stranger cannot lock out the actors at the same address.
func (c *Call) meterStranger() error {
	if c.door.strangers.allow(c.Conn.Peer) {
		return nil
	}
	return edge.Refuse(http.StatusTooManyRequests, "too many requests from here have had no paired actor's credential", "wait a little; `sequester pair` makes a credential")
}

package protocol

import (
	"errors"
	"testing"
	"time"
)

// A plea is all that Authorize is given.
type plea struct {
	Standing
	request Request
	grant   Grant
	at      time.Time
}

func (p *plea) ask(requester Key) {
	p.request = must(NewRequest(requester, scope, now.Add(10*time.Minute), now))
	p.approve(owner, func(*Request) {})
}

// approve signs a grant for what change makes of the request.
func (p *plea) approve(signer Key, change func(*Request)) {
	request := p.request
	change(&request)
	p.grant = must(NewGrant(signer, request, request.ExpiresAt, now))
}

func (p *plea) list(signer Key, channel string, members ...Key) {
	var keys []PublicKey
	for _, member := range members {
		keys = append(keys, member.public)
	}
	p.Roster = must(NewRoster(signer, channel, keys, now))
}

func (p *plea) revoke(signer Key, target string) {
	p.Revocations = append(p.Revocations, must(NewRevocation(signer, scope, target, now)))
}

func TestAuthorize(t *testing.T) {
	delegation := func(signer Key, channel string, expires time.Time, age time.Duration) Delegation {
		return must(NewDelegation(signer, channel, gateway.public, expires, now.Add(-age)))
	}
	later := now.Add(time.Hour)
	live := delegation(owner, scope.Channel, later, time.Minute)
	delegated := func(all ...Delegation) func(*plea) { return func(p *plea) { p.Delegations = all } }
	granted := func(change func(*Request)) func(*plea) { return func(p *plea) { p.approve(owner, change) } }
	for name, c := range map[string]struct {
		change func(*plea)
		want   error
	}{
		"a gateway asks and the owner approves": {func(*plea) {}, nil},
		"the owner asks, with no delegation":    {func(p *plea) { p.ask(owner); p.Delegations = nil }, nil},
		"a member asks":                         {func(p *plea) { p.ask(stranger) }, NotDelegated},
		"the agent asks, delegated": {func(p *plea) {
			p.ask(agent)
			p.Delegations = []Delegation{must(NewDelegation(owner, scope.Channel, agent.public, later, now))}
		}, AgentAsks},
		"the agent is the owner": {func(p *plea) { p.Owner = agent.public; p.approve(agent, func(*Request) {}) }, AgentAsks},

		"no grant":             {func(p *plea) { p.grant = Grant{} }, NotOwner},
		"nothing at all":       {func(p *plea) { *p = plea{} }, Expired},
		"the gateway approves": {func(p *plea) { p.approve(gateway, func(*Request) {}) }, NotOwner},
		"the agent approves":   {func(p *plea) { p.approve(agent, func(*Request) {}) }, NotOwner},
		"the owner's request stands for a grant": {func(p *plea) {
			p.ask(owner)
			p.grant = Grant{Terms: p.request.Terms, Event: p.request.Event}
		}, WrongRequest},
		"the request was replaced": {func(p *plea) {
			p.request = must(ReadRequest(edited(p.request.Event, dated(now), signedBy(gateway)), now))
		}, WrongRequest},
		"granted in another session":   {granted(func(r *Request) { r.Session = otherUUID }), WrongRequest},
		"granted to another requester": {granted(func(r *Request) { r.Requester = owner.public }), WrongRequest},
		"granted in another channel":   {granted(func(r *Request) { r.Scope.Channel = otherUUID }), WrongRequest},
		"granted in another thread":    {granted(func(r *Request) { r.Scope.Thread = otherID }), WrongRequest},
		"granted at another agent":     {granted(func(r *Request) { r.Scope.Agent = stranger.public }), WrongRequest},
		"granted for longer":           {granted(func(r *Request) { r.ExpiresAt = r.ExpiresAt.Add(time.Second) }), WrongRequest},
		"granted for less":             {granted(func(r *Request) { r.ExpiresAt = now.Add(time.Second) }), nil},
		"the sandbox restarted":        {func(p *plea) { p.Scope.Thread = otherID }, WrongScope},
		"the grant expired": {func(p *plea) {
			p.at = now.Add(time.Minute)
			p.approve(owner, func(r *Request) { r.ExpiresAt = p.at })
		}, Expired},

		"the owner revokes":        {func(p *plea) { p.revoke(owner, p.grant.Event.ID) }, Revoked},
		"the owner denies":         {func(p *plea) { p.revoke(owner, p.request.Event.ID) }, Revoked},
		"the requester withdraws":  {func(p *plea) { p.revoke(gateway, p.request.Event.ID) }, Revoked},
		"another member revokes":   {func(p *plea) { p.revoke(stranger, p.grant.Event.ID) }, nil},
		"another grant is revoked": {func(p *plea) { p.revoke(owner, otherID) }, nil},

		"no roster":                {func(p *plea) { p.Roster = Roster{} }, NoRoster},
		"the gateway's roster":     {func(p *plea) { p.list(gateway, scope.Channel, owner, agent, gateway) }, NoRoster},
		"another channel's roster": {func(p *plea) { p.list(owner, otherUUID, owner, agent, gateway) }, NoRoster},
		"the owner left":           {func(p *plea) { p.list(owner, scope.Channel, agent, gateway) }, NotMember},
		"the agent left":           {func(p *plea) { p.list(owner, scope.Channel, owner, gateway) }, NotMember},
		"the requester left":       {func(p *plea) { p.list(owner, scope.Channel, owner, agent) }, NotMember},

		"no delegation":           {delegated(), NotDelegated},
		"delegated by itself":     {delegated(delegation(gateway, scope.Channel, later, 0)), NotDelegated},
		"delegated elsewhere":     {delegated(delegation(owner, otherUUID, later, 0)), NotDelegated},
		"the delegation expired":  {delegated(delegation(owner, scope.Channel, now, time.Minute)), NotDelegated},
		"withdrawn, then replays": {delegated(live, delegation(owner, scope.Channel, time.Time{}, 0), live), NotDelegated},
		"withdrawn long before":   {delegated(live, delegation(owner, scope.Channel, time.Time{}, time.Hour)), nil},
		"withdrawn by a stranger": {delegated(live, delegation(stranger, scope.Channel, time.Time{}, 0)), nil},
	} {
		p := plea{Standing: Standing{Owner: owner.public, Scope: scope, Delegations: []Delegation{live}}, at: now}
		p.list(owner, scope.Channel, owner, agent, gateway, stranger)
		p.ask(gateway)
		c.change(&p)
		if err := p.Authorize(p.request, p.grant, p.at); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAnExpiredRequestMayNotBeAsked(t *testing.T) {
	p := plea{Standing: Standing{Owner: owner.public, Scope: scope}}
	p.list(owner, scope.Channel, owner, agent)
	p.ask(owner)
	if before, at := p.MayAsk(p.request, now), p.MayAsk(p.request, p.request.ExpiresAt); before != nil || !errors.Is(at, Expired) {
		t.Errorf("before its expiry: %v; at it: %v", before, at)
	}
}

package journal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

const (
	qualifyingPrefix = "v1/qualifying/" // by job, the reservation of one that is open
	qualifiedPrefix  = "v1/qualified/"  // by route, the last that passed
	// clockSlack is how far a qualification may lie in the future.
	clockSlack = time.Minute
)

// Route is all that a qualification proves together.
type Route struct {
	Host, Runtime string
	Upstream      broker.Upstream
	Account       Account
}

func (j *Journal) routeID(r Route) string {
	u := r.Upstream
	return j.hide("routes", r.Host, r.Runtime, string(u.API), u.BaseURL, u.Model, u.Proxy, u.CapField, j.sourceOf(r.Account))
}

// qualified is the two records of a qualification.
type qualified struct {
	Reservation *entry.Qualification `json:"reservation"`
	Transport   *entry.Transport     `json:"transport"`
}

// Trial is an open qualification. Its Attempt counts as none, and takes no submission.
type Trial struct {
	*Attempt
	route    Route
	reserved *entry.Qualification
}

// ReserveTrial records e's probe results, and uses up its job id and its sandbox's
// identity for a qualification.
func (j *Journal) ReserveTrial(e *evidence.Evidence, route Route) (*Trial, error) {
	reserved := &entry.Qualification{Identity: e.Sandbox.Identity, Host: route.Host, Route: j.routeID(route)}
	batch := ledger.Batch{Entries: [][]byte{probesEntry(e), stamp(e.Job, reserved)}}
	batch.Set, batch.Claim = replayQualification(reserved)
	if _, err := j.log.Append(batch); err != nil {
		return nil, err
	}
	return &Trial{Attempt: &Attempt{journal: j, e: e}, route: route, reserved: reserved}, nil
}

// Close records the transport, once the door is shut and the sandbox gone. The
// qualification has passed if its evidence has no reasons afterwards.
func (t *Trial) Close() error {
	e, transport := t.e, &entry.Transport{}
	if c := t.connected; c != nil {
		transport.Route = t.journal.routeID(Route{Host: t.route.Host, Runtime: t.route.Runtime, Upstream: c.upstream, Account: c.account})
		transport.Key = c.key
	}
	if i := slices.IndexFunc(e.Calls, func(c evidence.Call) bool { return c.Outcome == string(broker.Answered) }); i >= 0 {
		transport.Call = e.Calls[i].Number
	}
	if transport.Job = e.Job; len(e.Reasons) == 0 && !transport.Proves(t.reserved) {
		e.Fail(evidence.NoAnswer, errors.New("no call was answered on the route that was reserved"))
	}
	for _, reason := range e.Reasons {
		transport.Reasons = append(transport.Reasons, string(reason.Code))
	}
	return t.journal.closeTrial(e.Job, transport)
}

func (j *Journal) closeTrial(job string, transport *entry.Transport) (err error) {
	batch := ledger.Batch{Entries: [][]byte{stamp(job, transport)}}
	if batch.Set, err = replayTransport(transport, j.log.Get); err == nil {
		_, err = j.log.Append(batch)
	}
	return err
}

// closeInterruptedTrials fails each qualification whose process died.
func (j *Journal) closeInterruptedTrials() error {
	for open, err := range j.log.Values(qualifyingPrefix) {
		if err == nil {
			err = j.closeTrial(open.Key[len(qualifyingPrefix):], &entry.Transport{Reasons: []string{string(evidence.Interrupted)}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func replayQualification(e *entry.Qualification) (set []ledger.Value, claim []string) {
	return []ledger.Value{value(qualifyingPrefix+e.Job, e)},
		attemptClaims(&evidence.Evidence{Job: e.Job, Sandbox: &evidence.Sandbox{Identity: e.Identity}})
}

func replayTransport(e *entry.Transport, read reader) ([]ledger.Value, error) {
	reserved, err := get[*entry.Qualification](read, qualifyingPrefix+e.Job)
	if reserved == nil {
		return nil, errors.Join(err, fmt.Errorf("job %s is no open qualification", e.Job))
	}
	set := []ledger.Value{{Key: qualifyingPrefix + e.Job}}
	if e.Proves(reserved) {
		set = append(set, value(qualifiedPrefix+e.Route, qualified{reserved, e}))
	}
	return set, nil
}

// Qualified returns the last qualification whose reservation and transport both have
// this route, and the account as it was then. It refuses if there is none as young as
// maxAge.
func (j *Journal) Qualified(route Route, maxAge time.Duration) (evidence.Qualification, evidence.Account, error) {
	found := evidence.Qualification{Host: route.Host, Model: route.Upstream.Model}
	refuse := func(why string) (evidence.Qualification, evidence.Account, error) {
		return found, evidence.Account{}, evidence.Refuse(evidence.NotQualified,
			problem.Refused("%s with %s at %s %s", route.Host, found.Model, route.Account.Provider, why).
				Hint("the owner can run `sequester qualify` for this reviewer"))
	}
	q, err := get[*qualified](j.log.Get, qualifiedPrefix+j.routeID(route))
	if err != nil {
		return found, evidence.Account{}, err
	}
	if q == nil {
		return refuse("has no qualification of this runtime and account")
	}
	found.Job, found.Time = q.Reservation.Job, time.Unix(q.Reservation.Time, 0).UTC()
	if age := time.Since(found.Time); age > maxAge || age < -clockSlack {
		return refuse(fmt.Sprintf("was last qualified at %s, which is not within the past %v", found.Time.Format(time.RFC3339), maxAge))
	}
	return found, evidence.Account{Provider: route.Account.Provider, Source: j.sourceOf(route.Account), Key: q.Transport.Key}, nil
}

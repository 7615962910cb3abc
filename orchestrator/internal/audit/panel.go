package audit

import (
	"cmp"
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// blockerStands is the one reason that a vote to approve may come with.
const blockerStands = "blocker_stands"

// mildReasons are those of a seat that do not void its panel.
var mildReasons = []string{
	blockerStands, "not_approved",
	providerFault, "budget_spent", "host_failed", "no_answer", "bad_answer", "diff_unread",
}

// Panel is who sat on a job's panel, and how each voted.
type Panel struct {
	Quorum int    `json:"quorum"`
	Seats  []Seat `json:"seats"`
}

// Seat is one member of a panel.
type Seat struct {
	// Job is the id under which the member's entries stand.
	Job    string `json:"job"`
	Host   string `json:"host"`
	Policy string `json:"policy"`
	// Vote is empty if the member gave none, or while the panel is open.
	Vote receipt.Verdict `json:"vote,omitempty"`
}

// tally is what the log has said of a panel so far. It has at most entry.MaxSeats.
type tally struct {
	Panel
	// Announced is the number of seats that its panel entry gave.
	Announced int `json:",omitempty"`
	Votes     int `json:",omitempty"`
	Approvals int `json:",omitempty"`
	// Void is the first reason of a seat that voids the whole.
	Void      string `json:",omitempty"`
	Cancelled bool   `json:",omitempty"`
}

func (t *tally) seated() bool { return t.Announced > 0 && len(t.Seats) >= t.Announced }

// openPanel returns a job that is a panel's and has not ended, or nil.
func (p *replay) openPanel(id string) *job {
	if j := p.jobs.find(id); j != nil && j.Tally != nil && !j.Ended {
		return j
	}
	return nil
}

func (p *replay) panel(e *entry.Panel) {
	j := p.openPanel(e.Job)
	switch {
	case j == nil || j.Tally.Announced > 0:
		p.violate(PanelSeated, "job %s is no panel that waits for its quorum", e.Job)
		return
	case e.Seats < entry.MinSeats || e.Seats > entry.MaxSeats || e.Quorum < 1 || e.Quorum > e.Seats:
		p.violate(PanelSeated, "the panel of job %s cannot have %d seats and a quorum of %d", e.Job, e.Seats, e.Quorum)
	}
	j.Tally.Quorum, j.Tally.Announced = e.Quorum, e.Seats
	p.listPanel(j)
}

func (p *replay) seat(e *entry.Seat) {
	p.checkProbes(&entry.Attempt{Head: e.Head, Identity: e.Identity})
	if !p.isNewJob(e.Job, p.index) {
		return
	}
	p.checkSeatIndependent(e)
	j := p.openPanel(e.Panel)
	if j == nil || len(j.Tally.Seats) == entry.MaxSeats {
		p.violate(PanelSeated, "seat %s names job %s, which is no open panel with room for it", e.Job, e.Panel)
		return
	}
	t := j.Tally
	switch next := len(t.Seats) + 1; {
	case next > t.Announced:
		p.violate(PanelSeated, "the panel of job %s announced %d seats, and this is seat %d", e.Panel, t.Announced, next)
	case e.Seat != next:
		p.violate(PanelSeated, "the panel of job %s has seat %d, where %d was next", e.Panel, e.Seat, next)
	case e.Content != j.Facts.Content:
		p.violate(PanelSeated, "seat %d names other content than job %s reserved", e.Seat, e.Panel)
	case e.Host == checksHost || e.Host == entry.PanelHost:
		p.violate(PanelSeated, "seat %d of job %s has the host %s, which cannot vote", e.Seat, e.Panel, e.Host)
	case slices.ContainsFunc(t.Seats, func(s Seat) bool { return s.Policy == e.Policy }):
		p.violate(PanelSeated, "seat %d of job %s has the policy of an earlier seat: one reviewer sits twice", e.Seat, e.Panel)
	}
	t.Seats = append(t.Seats, Seat{Job: e.Job, Host: e.Host, Policy: e.Policy})
	p.jobs.put(e.Job, &job{place: place{Start: p.index}, Facts: j.Facts, SeatOf: e.Panel})
	p.listPanel(j)
}

// maySit reports whether a step can be j's, as far as panels go. That it comes only
// once all seats are known keeps them from being chosen by how the others voted.
func (p *replay) maySit(j *job, e entry.Record) bool {
	id := e.Header().Job
	if j.Tally != nil {
		p.violate(InAttempt, "this %s is of job %s, a panel, and not of one of its seats", e.Type(), id)
		return false
	}
	if j.SeatOf == "" {
		return true
	}
	panel := p.openPanel(j.SeatOf)
	if panel == nil || j.Voted {
		p.violate(InAttempt, "this %s is of seat %s, which has voted or whose panel has ended", e.Type(), id)
		return false
	}
	if !panel.Tally.seated() {
		p.violate(PanelSeated, "seat %s acts before all the seats of job %s are taken", id, j.SeatOf)
	}
	return true
}

// memberSubmitted bars the content at once for a blocker. Any other objection does
// so unless the panel goes on to approve.
func (p *replay) memberSubmitted(seat *job, e *entry.Submission) {
	j := p.openPanel(seat.SeatOf)
	j.Submissions++
	j.Gravest, j.Blocker = graver(j.Gravest, e.Verdict), j.Blocker || e.Blocker
	if e.Blocker {
		p.bar(j, p.index)
	} else if e.Objects() {
		c := p.contents.at(j.Facts.Content)
		c.Dissent = cmp.Or(c.Dissent, p.index)
	}
	p.list.update(j.place, p.index, func(row *Job) { row.Submitted, row.Blocker = j.Gravest, j.Blocker })
}

func (p *replay) vote(e *entry.Vote) {
	seat := p.running(e)
	if seat == nil {
		return
	}
	if seat.SeatOf == "" {
		p.violate(VoteEarned, "job %s votes, and is no seat", e.Job)
		return
	}
	p.checkVote(seat, e)
	seat.Voted = true

	j := p.openPanel(seat.SeatOf)
	j.Output, j.Decisions = j.Output || seat.Output, max(j.Decisions, seat.Decisions)
	t := j.Tally
	t.Seats[slices.IndexFunc(t.Seats, func(s Seat) bool { return s.Job == e.Job })].Vote = e.Vote
	if t.Votes++; e.Vote == receipt.Approve {
		t.Approvals++
	}
	for _, reason := range e.Reasons {
		if !slices.Contains(mildReasons, reason) {
			t.Void, t.Cancelled = cmp.Or(t.Void, reason), t.Cancelled || reason == cancelled
		}
	}
	p.listPanel(j)
}

func (p *replay) checkVote(seat *job, e *entry.Vote) {
	troubled := slices.ContainsFunc(e.Reasons, func(reason string) bool { return reason != blockerStands })
	switch {
	case seat.InFlight > 0 && !slices.Contains(e.Reasons, interrupted):
		p.violate(CallOrder, "seat %s votes with a call in flight, and was not interrupted", e.Job)
	case objects(seat.Gravest) && e.Vote != seat.Gravest:
		p.violate(VoteEarned, "the model of seat %s said %s, but that is not its vote", e.Job, seat.Gravest)
	case e.Vote != "" && e.Vote != seat.Gravest:
		p.violate(VoteEarned, "seat %s votes %s, which its model never submitted", e.Job, e.Vote)
	case e.Vote == receipt.Approve && (troubled || !seat.Answered):
		p.violate(VoteEarned, "seat %s votes approve, but it failed or none of its calls was answered", e.Job)
	}
}

// recount judges a panel's verdict, and settles its dissent.
func (p *replay) recount(j *job, end *entry.End, verdict receipt.Verdict) {
	t := j.Tally
	switch {
	case !t.seated() || t.Votes != len(t.Seats):
		p.violateAt(p.index-1, PanelSeated, "job %s ends with %d of its %d seats taken, and %d votes", end.Job, len(t.Seats), t.Announced, t.Votes)
	case t.Cancelled && !slices.Contains(end.Reasons, cancelled):
		p.violateAt(p.index-1, EndingMatches, "a seat of job %s was cancelled, and its end does not say so", end.Job)
	case verdict != receipt.Approve:
		p.checkAnswer(j, end.Job, verdict)
	case t.Approvals < t.Quorum:
		p.violate(QuorumReached, "job %s approves by %d votes, and its quorum is %d", end.Job, t.Approvals, t.Quorum)
	case t.Void != "":
		p.violate(QuorumReached, "job %s approves, though a seat's %s voids the panel", end.Job, t.Void)
	case j.Blocker && objects(j.Gravest):
		p.violate(QuorumReached, "job %s outvotes a %s, though a member raised a blocker", end.Job, j.Gravest)
	}
	c := p.contents.at(j.Facts.Content)
	if verdict != receipt.Approve {
		c.Bar, c.LastBar = c.firstBar(), max(c.LastBar, c.Dissent)
	}
	c.Dissent = 0
}

// firstBar counts the dissent of a panel that is still open.
func (c *content) firstBar() uint64 {
	if c.Bar == 0 || c.Dissent == 0 {
		return cmp.Or(c.Bar, c.Dissent)
	}
	return min(c.Bar, c.Dissent)
}

func (p *replay) listPanel(j *job) {
	shown := &Panel{Quorum: j.Tally.Quorum, Seats: append([]Seat{}, j.Tally.Seats...)}
	p.list.update(j.place, p.index, func(row *Job) { row.Panel = shown })
}

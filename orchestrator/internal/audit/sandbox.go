package audit

import (
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/probes"
)

// tenancy is a sandbox of an actor's that was proven.
type tenancy struct {
	Actor   string
	Pairing uint64
	Purpose actor.Purpose
	Stage   actor.Stage
}

func (t *tenancy) isOpen() bool {
	return t != nil && (t.Stage == actor.StageProven || t.Stage == actor.StageUpheld)
}

// isAtWork reports whether an agent may run in it. A bot's claims come first, and in a
// sandbox for `verify` nothing follows them.
func (t *tenancy) isAtWork() bool {
	return t != nil && (t.Purpose == actor.ForRun && t.isOpen() || t.Purpose == actor.ForBot && t.Stage == actor.StageUpheld)
}

// tenancies is by identity, and atWork counts them by pairing.
func (p *replay) tenancies() table[tenancy] { return table[tenancy]{p.scratch, "w"} }
func (p *replay) atWork() table[int]        { return table[int]{p.scratch, "o"} }

func (p *replay) advance(identity string, t tenancy, stage actor.Stage) {
	count := p.atWork().at(numbered(t.Pairing, 0))
	if t.isAtWork() {
		*count--
	}
	if t.Stage = stage; t.isAtWork() {
		*count++
	}
	p.tenancies().put(identity, &t)
}

func (p *replay) sandbox(r actor.SandboxRecord) {
	if r.Stage == actor.StageProven || r.Stage == actor.StageRefused {
		p.launched(r)
		return
	}
	t := p.tenancies().peek(r.Identity)
	if t == nil || t.Actor != r.Actor || t.Stage == actor.StageClosed || r.Stage != actor.StageClosed && t.Stage != actor.StageProven {
		p.violate(SandboxProven, "sandbox %s is %s out of turn", r.Identity, r.Stage)
		return
	}
	if r.Stage == actor.StageUpheld {
		if err := probes.AdmitClaims(resultsOf(r.Probes)); err != nil {
			p.violate(SandboxProven, "the claims of sandbox %s are upheld, though %s", r.Identity, safetext.Clip(err.Error(), 400))
		}
	}
	p.advance(r.Identity, *t, r.Stage)
}

func (p *replay) launched(r actor.SandboxRecord) {
	a := p.paired(r.Actor, "has a sandbox")
	p.useIdentity(r.Identity)
	if r.Stage == actor.StageRefused || !a.Live {
		return
	}
	if a.Kind != actor.Sandbox {
		p.violate(SandboxProven, "actor %.12s has a sandbox, and is a paired %s", r.Actor, a.Kind)
	}
	if err := probes.Admit(resultsOf(r.Probes), nil); err != nil {
		p.violate(SandboxProven, "sandbox %s was used, though %s", r.Identity, safetext.Clip(err.Error(), 400))
	}
	p.advance(r.Identity, tenancy{Actor: r.Actor, Pairing: a.Entry, Purpose: r.Purpose}, r.Stage)
}

func (p *replay) connection(r actor.ConnectionRecord) {
	if !r.Allowed {
		return
	}
	a := p.paired(r.Actor, "is allowed a connection")
	switch t := p.tenancies().peek(r.Identity); {
	case !a.Live:
	case !t.isOpen() || t.Pairing != a.Entry:
		p.violate(InSandbox, "a connection is allowed from %s, which is no open sandbox of its actor's", r.Identity)
	case !t.isAtWork() && r.Route != actor.RoutePort: // The probes try the declared ports.
		p.violate(InSandbox, "a %s is reached from %s, in which only probes may run", r.Route, r.Identity)
	}
}

func (p *replay) needSandbox(a pairing) {
	if a.Live && a.Kind == actor.Sandbox && *p.atWork().at(numbered(a.Entry, 0)) == 0 {
		p.violate(InSandbox, "a call is allowed to an actor that has no proven sandbox at work")
	}
}

package config

import (
	"time"

	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/journal"
)

type admission struct {
	RequireAssignment  toggle   `key:"require_assignment"`
	QualifiedWithin    duration `key:"qualified_within"`
	RequireIndependent toggle   `key:"require_independent"`
}

// Admission is what a model's review needs before it may begin.
type Admission struct {
	RequireAssignment, RequireIndependent bool
	// QualifiedWithin is the age that a qualification may have, or 0 if none is needed.
	QualifiedWithin time.Duration
	// Accounts has every provider of the config, by name.
	Accounts map[string]journal.Account
}

func (f *file) admission() Admission {
	a := Admission{
		RequireAssignment: bool(f.Admission.RequireAssignment), QualifiedWithin: time.Duration(f.Admission.QualifiedWithin),
		RequireIndependent: bool(f.Admission.RequireIndependent), Accounts: map[string]journal.Account{},
	}
	for _, name := range f.providerNames() {
		a.Accounts[name] = journal.Account{Provider: name, Key: f.keySource(keyword(name))}
	}
	return a
}

// admissionPolicy asks nothing of the checks, which never authorize.
func (s *Settings) admissionPolicy() evidence.AdmissionPolicy {
	if !s.ByModel() {
		return evidence.AdmissionPolicy{}
	}
	within := (s.Admission.QualifiedWithin + time.Millisecond - 1).Milliseconds()
	return evidence.AdmissionPolicy{Assignment: s.Admission.RequireAssignment, QualifiedWithin: within, Independent: s.Admission.RequireIndependent}
}

// Account returns the one account that the model is called with.
func (m *Model) Account() journal.Account { return journal.Account{Provider: m.Provider, Key: m.Key} }

// ForTrial returns one model's settings with the budget of a qualification: one request,
// with room for an agent program's own prompt, and never more than a review may spend.
func (s *Settings) ForTrial() *Settings {
	trial, model := *s, *s.Model
	b := &model.Budget
	b.Requests, b.Bytes, b.Tokens = 1, min(b.Bytes, 2<<20), min(b.Tokens, 300_000)
	b.OutputTokens, b.Time = min(b.OutputTokens, 1024), min(b.Time, 5*time.Minute)
	trial.Model, trial.Limits.Time = &model, min(s.Limits.Time, b.Time+time.Minute)
	return &trial
}

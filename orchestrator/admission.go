package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/orchestrator/internal/assignment"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// matchAssignment holds the job to the assignment that it names. From then on the job
// is in the assignment's lineage, whoever submitted it.
func (j *job) matchAssignment(context.Context) (err error) {
	e := j.evidence
	if j.assignment == "" {
		if e.Policy.Admission.Assignment {
			e.Fail(evidence.AssignmentRequired, problem.Refused("the policy admits a review only under an assignment").
				Hint("ask the owner for one, and name it with --assignment"))
		}
		return nil
	}
	e.Admission.Assignment = &evidence.Assignment{Digest: j.assignment}
	if j.assigned, err = j.journal.Assignment(j.assignment); err != nil {
		return err
	}
	if j.assigned == nil {
		e.Fail(evidence.AssignmentUnknown, problem.Refused("no assignment with this digest was handed over").
			Hint("the owner does so with: sequester assignment add FILE"))
		return nil
	}
	a := j.assigned.Assignment
	if err := j.compareWith(a); err != nil {
		e.Fail(evidence.AssignmentMismatch, problem.Refused("%w", err).Hint("submit what was assigned, or ask the owner for a new assignment"))
		return nil
	}

	named := j.assigned.Named
	named.Submitter = j.submitter
	e.Admission.Assignment, e.Admission.Accounts, e.Lineage = &named, j.assigned.Pins, lineageOf(a)
	if e.Admission.Uploaded {
		e.Candidate = evidence.Candidate{Repository: a.Repository, Commit: a.Commit, Tree: a.Tree, Base: a.Base, Content: a.Content}
		j.candidate.Commit = a.Commit
	}
	return nil
}

// lineageOf is the owner's lineage of that name, so that it keeps its history when it
// changes hands.
func lineageOf(a *assignment.Assignment) evidence.Lineage {
	return evidence.Lineage{Name: lineageName(a.Repository, a.Lineage, a.Base)}
}

// compareWith says how the job differs from an assignment. It tells nothing of one that
// is for another submitter or repository.
func (j *job) compareWith(a *assignment.Assignment) error {
	e, c := j.evidence, j.evidence.Candidate
	switch unnamed := e.Admission.Uploaded && j.repository == ""; {
	case a.Submitter != "" && a.Submitter != cmp.Or(j.submitter, wire.OwnerName):
		return errors.New("the assignment is for another submitter")
	case a.Repository != c.Repository && !unnamed:
		return fmt.Errorf("the assignment is for another repository than %s", c.Repository)
	case c.Worktree:
		return errors.New("an assignment is for a commit, and this is a snapshot of uncommitted changes")
	}

	var differences []string
	compare := func(what, is, assigned string) {
		if is != assigned {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", what, cmp.Or(is, "none"), cmp.Or(assigned, "none")))
		}
	}
	if name := cmp.Or(j.lineage, j.candidate.Branch); name != "" {
		compare("lineage", lineageName(a.Repository, name, a.Base), lineageOf(a).Name)
	}
	if !e.Admission.Uploaded {
		compare("commit", c.Commit, a.Commit)
		compare("tree", c.Tree, a.Tree)
		compare("base", c.Base, a.Base)
		compare("content", c.Content, a.Content)
	}
	compare("packet", e.Packet.Digest, a.Packet)
	compare("policy", e.Policy.Digest(), a.Policy)
	compare("account", evidence.Name(providersOf(j.settings)), evidence.Name(a.Accounts))
	if len(differences) > 0 {
		return fmt.Errorf("the job is not as assigned: its %s", strings.Join(differences, "; its "))
	}
	return nil
}

// providersOf returns the accounts that a review calls, as an assignment lists them.
func providersOf(settings *config.Settings) []string {
	var providers []string
	for _, member := range settings.Members() {
		providers = append(providers, member.Model.Provider)
	}
	slices.Sort(providers)
	return slices.Compact(providers)
}

// checkAssignment needs the job to have its turn, and comes before any stored verdict.
func (j *job) checkAssignment(context.Context) error {
	if j.assigned == nil {
		return nil
	}
	err := j.journal.CheckStanding(j.evidence)
	if err == nil {
		err = j.journal.CheckHistory(j.assigned, j.evidence.Lineage)
	}
	if err == nil {
		err = j.checkAccounts()
	}
	if err == nil {
		err = prepareReceiptFolder(j.assigned.ReceiptFolder)
	}
	return j.evidence.NoteRefusal(err)
}

// checkAccounts notices what can be without reading a key. The door does the rest.
func (j *job) checkAccounts() error {
	for _, member := range j.settings.Members() {
		if err := j.journal.CheckAccount(member.Model.Account(), j.evidence.Admission.Accounts); err != nil {
			return err
		}
	}
	return nil
}

// outsidePaths returns a blocker for each change that the assignment does not allow.
func (j *job) outsidePaths() ([]review.Finding, error) {
	if j.assigned == nil {
		return nil, nil
	}
	return j.assigned.Outside(j.packet.Manifest.Changes)
}

// affords refuses a prompt with which the model could not read the whole diff within
// the budget. The first request's size is exact for builtin, and for an agent program
// the least that it can be.
func (j *job) affords(prompt string) error {
	model := j.settings.Model
	body, err := adapters.FirstRequest(j.hostBrief(prompt))
	if err != nil {
		return err
	}
	first, short := model.Upstream.RequestBytes(body, model.Budget.OutputTokens)
	if short == nil {
		short = model.Budget.Affords(j.brief.LeastRequests(first))
	}
	if short == nil {
		return nil
	}
	cost := "no attempt was spent"
	if j.attempt != nil {
		cost = "the attempt counts as a fault"
	}
	return evidence.Refuse(evidence.TooLarge,
		problem.Refused("the diff of %d bytes, with a first request of %d, is too large for the budget: %w", len(j.diff), first, short).
			Hint("%s; split the change, or raise `budget` in config.yaml", cost).
			Hint("to leave generated files out, list them under both filter.exclude and filter.excuse"))
}

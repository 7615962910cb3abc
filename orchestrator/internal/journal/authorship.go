package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/packets"
)

// maxAuthors are named. Beyond them, a run is named only if it brings a new host or model.
const maxAuthors = 64

// HasRuns reports whether any run has made a change. Until one has, no review need trace its own.
func (j *Journal) HasRuns() (bool, error) {
	for _, err := range j.log.Values(runPrefix) {
		return err == nil, err
	}
	return false, nil
}

// NameAuthors adds to e each run that left its content or one of these traces. It refuses a
// reviewer that the policy demands to be independent of them, and that is not.
func (j *Journal) NameAuthors(e *evidence.Evidence, traces packets.Traces) error {
	ids := append([]string{e.Candidate.Content}, traces.Trees...)
	for _, file := range traces.Files {
		ids = append(ids, j.traceID(file))
	}
	runs := map[string]bool{}
	for _, id := range ids {
		prefix := tracePrefix + id + "/"
		for left, err := range j.log.Values(prefix) {
			if err != nil {
				return err
			}
			runs[left.Key[len(prefix):]] = true
		}
	}
	var found []evidence.Author
	for run := range runs {
		author, err := readAuthor(j.log.Get, run, e.Candidate.Content)
		if err != nil {
			return err
		}
		found = append(found, author)
	}
	e.Authors = mergeAuthors(e.Authors, found)
	return CheckIndependent(e.Policy, e.Authors, j.modelID)
}

func readAuthor(read reader, run, content string) (evidence.Author, error) {
	kept, err := get[*keptRun](read, runPrefix+run)
	if kept == nil {
		return evidence.Author{}, errors.Join(err, fmt.Errorf("run %s made no change", run))
	}
	kept.Whole = kept.Content == content
	return kept.Author, nil
}

// mergeAuthors puts those of the whole change first, and then the newest.
func mergeAuthors(some, others []evidence.Author) (merged []evidence.Author) {
	all := slices.Concat(some, others)
	slices.SortFunc(all, func(a, b evidence.Author) int {
		switch {
		case a.Whole == b.Whole:
			return cmp.Or(cmp.Compare(b.Entry, a.Entry), cmp.Compare(a.Run, b.Run))
		case a.Whole:
			return -1
		}
		return 1
	})
	for _, a := range slices.Compact(all) {
		alike := func(b evidence.Author) bool { return a.Host == b.Host && a.ModelID == b.ModelID }
		if len(merged) < maxAuthors || !slices.ContainsFunc(merged, alike) {
			merged = append(merged, a)
		}
	}
	return merged
}

// CheckIndependent refuses a policy that demands independence, if one of its reviewers has
// the host or the model of an author. modelID gives a model's name as the authors have it.
func CheckIndependent(policy evidence.Policy, authors []evidence.Author, modelID func(string) string) error {
	if !policy.Admission.Independent {
		return nil
	}
	for _, reviewer := range policy.Reviewers() {
		model := modelID(reviewer.Model.Name)
		for _, author := range authors {
			shared := "host"
			if author.ModelID == model {
				shared = "model"
			} else if author.Host != reviewer.Host {
				continue
			}
			return evidence.Refuse(evidence.NotIndependent,
				problem.Refused("the policy demands an independent reviewer, and %s with %s has the %s of the author, %s", reviewer.Host, reviewer.Model.Name, shared, author).
					Hint("choose a reviewer whose host and model both differ, with --reviewer; nothing was spent"))
		}
	}
	return nil
}

// authorshipEntries returns the entry that names e's authors, if it has any.
func (j *Journal) authorshipEntries(e *evidence.Evidence) [][]byte {
	if len(e.Authors) == 0 {
		return nil
	}
	named := &entry.Authorship{Independent: e.Policy.Admission.Independent, Runs: evidence.RunsOf(e.Authors)}
	for _, reviewer := range e.Policy.Reviewers() {
		named.Models = append(named.Models, j.modelID(reviewer.Model.Name))
	}
	return [][]byte{stamp(e.Job, named)}
}

func replayAuthorship(a *entry.Authorship, read reader) ([]ledger.Value, error) {
	e, err := get[*evidence.Evidence](read, openPrefix+a.Job)
	if e == nil {
		return nil, errors.Join(err, fmt.Errorf("job %s is not open", a.Job))
	}
	for _, run := range a.Runs {
		author, err := readAuthor(read, run, e.Candidate.Content)
		if err != nil {
			return nil, err
		}
		e.Authors = append(e.Authors, author)
	}
	return []ledger.Value{openValue(e)}, nil
}

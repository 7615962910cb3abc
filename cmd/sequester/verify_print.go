package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator"
)

// verified begins the JSON of every command that verifies.
type verified struct {
	Verified bool     `json:"verified"`
	Reason   string   `json:"reason,omitempty"`
	Hints    []string `json:"hints,omitempty"`
}

func notVerified(err error) verified { return verified{Reason: err.Error(), Hints: problem.Hints(err)} }

// verification is what `verify --json` prints.
type verification struct {
	verified
	*provenJSON
}

type provenJSON struct {
	Verdict        receipt.Verdict `json:"verdict"`
	Authorizes     bool            `json:"authorizes"`
	Basis          receipt.Basis   `json:"basis"`
	Attempt        int             `json:"attempt"`
	Round          int             `json:"round"`
	Authors        []string        `json:"authors,omitempty"`
	MoreAuthors    bool            `json:"more_authors,omitempty"`
	Repo           string          `json:"repo"`
	Commit         string          `json:"commit"`
	AcceptedByTree string          `json:"accepted_by_tree,omitempty"`
	Tree           string          `json:"tree"`
	Base           string          `json:"base"`
	Content        string          `json:"content"`
	Packet         string          `json:"packet"`
	Policy         string          `json:"policy"`
	Evidence       string          `json:"evidence"`
	Artifact       string          `json:"artifact"`
	Time           time.Time       `json:"time"`
	Entry          uint64          `json:"entry"`
	checkpointJSON
	Log   *searchedLogJSON `json:"log,omitempty"`
	Notes []string         `json:"notes"`
}

type searchedLogJSON struct {
	Size          uint64 `json:"size"`
	WitnessedSize uint64 `json:"witnessed_size"`
}

func toJSON(v *orchestrator.Verification) *provenJSON {
	s := v.Statement
	authors, more := v.Authors()
	return &provenJSON{
		Authors: authors, MoreAuthors: more,
		Verdict: s.Verdict, Authorizes: s.Authorizes, Basis: s.Basis, Attempt: s.Attempt, Round: s.Round,
		Repo: s.Repo, Commit: s.Commit, AcceptedByTree: v.AcceptedByTree, Tree: s.Tree, Base: s.Base, Content: s.Content,
		Packet: s.Packet, Policy: s.Policy, Evidence: s.Evidence, Artifact: s.Artifact, Time: s.Time,
		Entry: v.Index, checkpointJSON: checkpointOf(v.Checkpoint), Log: (*searchedLogJSON)(v.Log), Notes: v.Notes,
	}
}

func describeVerified(v *orchestrator.Verification) []byte {
	s := v.Statement
	authority := "does not authorize"
	if s.Authorizes {
		authority = "authorizes"
	}
	var accepted string
	if v.AcceptedByTree != "" {
		accepted = v.AcceptedByTree + ", which has the same tree and base"
	}
	var cosigned []string
	for _, c := range v.Checkpoint.Cosignatures {
		cosigned = append(cosigned, c.Witness+" at "+c.Time.UTC().Format(time.RFC3339))
	}
	authors, more := v.Authors()
	for i, run := range authors {
		authors[i] = "run " + run
	}
	if more {
		authors = append(authors, "and more in the evidence")
	}

	text := fmt.Appendf(nil, "Verified: %s, %s\n\n", s.Verdict, authority)
	for _, row := range [][2]string{
		{"Commit", s.Commit},
		{"Accepted", accepted},
		{"Base", cmp.Or(s.Base, "none")},
		{"Artifact", s.Artifact},
		{"Author", strings.Join(authors, ", ")},
		{"Attempt", fmt.Sprintf("%d on this content, round %d, basis %s", s.Attempt, s.Round, s.Basis)},
		{"Policy", s.Policy},
		{"Time", s.Time.UTC().Format(time.RFC3339)},
		{"Ledger", fmt.Sprintf("entry %d in a log of %d", v.Index, v.TreeSize)},
		{"Cosigned", strings.Join(cosigned, ", ")},
		{"Absent", strings.Join(v.Checkpoint.Absent, ", ")},
	} {
		if row[1] != "" {
			text = fmt.Appendf(text, "  %-8s %s\n", row[0], safetext.Line(row[1]))
		}
	}
	text = append(text, '\n')
	for _, note := range v.Notes {
		text = fmt.Appendf(text, "Note: %s.\n", safetext.Line(note))
	}
	return text
}

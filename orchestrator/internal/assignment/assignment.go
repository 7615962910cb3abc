// Package assignment is the file with which an owner binds one review in advance.
// docs/admission.md specifies it.
package assignment

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sequester/sequester/internal/later"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// Format is the value of Assignment.Format.
const Format = "sequester/assignment/v1"

// The limits of an assignment.
const (
	MaxBytes = 4 << 20
	MaxPaths = 1000
)

// Assignment is what a review must be, to be admitted. The order of the fields is
// part of the format, as the digest covers it.
type Assignment struct {
	Format     string `json:"format"`
	Repository string `json:"repository"`
	// Lineage is empty for one that is named by its base.
	Lineage string `json:"lineage"`
	// Generation rises when the lineage changes hands.
	Generation int64 `json:"generation"`
	// Submitter, if set, is the only caller who may use it.
	Submitter string    `json:"submitter,omitempty"`
	Expires   time.Time `json:"expires"`

	Commit  string `json:"commit"`
	Tree    string `json:"tree"`
	Base    string `json:"base"` // empty for a first commit
	Content string `json:"content"`
	Packet  string `json:"packet"`
	Policy  string `json:"policy"`
	// Accounts are the providers of the config that the review calls, sorted.
	Accounts []string `json:"accounts"`
	// Paths are patterns for what the author may change.
	Paths         []string `json:"paths"`
	ReceiptFolder string   `json:"receipt_folder,omitempty"`

	// Receipts are those of the lineage's attempts in this ledger, and Earlier says
	// what came before them.
	Earlier  evidence.Past `json:"earlier"`
	Receipts []string      `json:"receipts"`
}

// Parse refuses a member that is unknown, repeated or malformed, and returns the
// rest in its normal form.
func Parse(data []byte) (*Assignment, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	a, err := parse(data)
	if err != nil {
		if err := later.Format("the assignment", data, Format); err != nil {
			return nil, problem.Input("%w", err)
		}
		return nil, problem.Input("the assignment is not valid: %w", err).Hint("`sequester assignment draft` prints one to start from")
	}
	return a, nil
}

func parse(data []byte) (*Assignment, error) {
	if len(data) > MaxBytes {
		return nil, problem.Input("it is over the limit of %d bytes", MaxBytes)
	}
	// A later version may have other members, so its format is read alone.
	var head struct {
		Format string `json:"format"`
	}
	anyCase := json.MatchCaseInsensitiveNames(true)
	if err := json.Unmarshal(data, &head, anyCase); err != nil {
		return nil, explain(data, err)
	}
	if lower(head.Format) != Format {
		return nil, problem.Input("its format is %.60q, not %q", head.Format, Format)
	}
	a := new(Assignment)
	if err := json.Unmarshal(data, a, anyCase, json.RejectUnknownMembers(true)); err != nil {
		return nil, explain(data, err)
	}
	a.normalize()
	if err := a.validate(); err != nil {
		return nil, err
	}
	if len(a.Encode()) > MaxBytes {
		return nil, problem.Input("in its normal form it is over the limit of %d bytes", MaxBytes)
	}
	return a, nil
}

// explain words a decoder's error without the names of Go types.
func explain(data []byte, err error) error {
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")) }
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		what := "has a value of the wrong form"
		if errors.Is(err, json.ErrUnknownName) {
			what = "is no member of an assignment"
		} else if strings.EqualFold(string(wrong.JSONPointer), "/expires") {
			what = "must be " + aTime
		}
		if wrong.JSONPointer == "" {
			return errors.New("it is not a JSON object")
		}
		return problem.Input("line %d: %.80q %s", lineAt(wrong.ByteOffset), string(wrong.JSONPointer[1:]), what)
	}
	if wrong, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return problem.Input("line %d: %s", lineAt(wrong.ByteOffset), safetext.Clip(wrong.Err.Error(), 200))
	}
	return err
}

// Normal returns a draft in its normal form, or says which member is not valid.
func (a *Assignment) Normal() (*Assignment, error) { return parse(a.Encode()) }

// Encode returns the one encoding of an assignment that Parse returned.
func (a *Assignment) Encode() []byte {
	encoded, err := json.Marshal(a, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // Strings, numbers and a time that was read or is near always encode.
	}
	return append(encoded, '\n')
}

// Digest is the SHA-256 of Encode, so that saving a file anew does not make a second
// assignment of it.
func (a *Assignment) Digest() string {
	sum := sha256.Sum256(a.Encode())
	return hex.EncodeToString(sum[:])
}

// IsDigest reports whether text has the form of what Digest returns.
func IsDigest(text string) bool { return isHex(text, sha256.Size) }

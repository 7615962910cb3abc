package orchestrator

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

const noBase = "none"

// VerifyOptions say what a receipt must prove. Key is needed, and one of Receipt,
// Commit and Note.
type VerifyOptions struct {
	// Receipt is the path of the receipt. Without it, the receipt is the git note
	// on the revision Note, or else on Commit.
	Receipt, Note string
	// Key is the ledger's public key, or the path of a trust file.
	Key string
	// Dir is any folder of the repository; "" is the current one.
	Dir string

	// Commit is the full id of the statement's commit or, inside a repository, of
	// another with the same tree and base. It defaults to the commit of Note.
	Commit string
	// Authorizing demands a verdict that authorizes. As a review covers only
	// base to commit, it needs exactly one of Base, Onto and AnyBase.
	Authorizing bool
	// AllowOwner also accepts a verdict whose reasons the owner has lifted.
	AllowOwner bool
	// Base is the full id of the statement's base, or "none" for a first commit.
	Base string
	// Onto is the revision that the commit lands on. It must have the statement's
	// base in its history, and must not lose to the commit what it gained since.
	Onto    string
	AnyBase bool

	// Repo is the name or URL of the statement's repository, or the name's digest.
	Repo string
	// Policies are digests, of which the statement's policy must be one.
	Policies []string
	// MaxAge, if set, is how old the statement may be.
	MaxAge time.Duration
	// Evidence and Artifact are paths of files that the statement must commit to.
	Evidence, Artifact string
	// Log, if it has a location, must hold the statement and nothing that supersedes it.
	Log LogAccess
}

// Verification is a receipt that met every demand.
type Verification struct {
	*receipt.Receipt
	// AcceptedByTree is the commit that was asked about, if it is not the statement's.
	AcceptedByTree string
	// Log is nil unless a log was searched.
	Log *SearchedLog
	// Notes say what the verification does not show.
	Notes []string
}

// Authors returns the runs that wrote the change, by the statement, and whether its
// evidence names more.
func (v *Verification) Authors() (runs []string, more bool) {
	return evidence.StatedAuthors(v.Statement)
}

// Verify checks a receipt. It uses no state, and no network but for a Log. If the
// receipt is not genuine or does not prove what was asked, the error wraps
// receipt.ErrNotVerified.
func Verify(ctx context.Context, options VerifyOptions) (*Verification, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	trust, err := loadTrust(options.Key)
	if err != nil {
		return nil, err
	}
	var data []byte
	if options.Receipt != "" {
		data, err = readReceipt(options.Receipt)
	} else {
		var noted string
		data, noted, err = readNotedReceipt(ctx, options.Dir, cmp.Or(options.Note, options.Commit))
		options.Commit = cmp.Or(options.Commit, noted)
	}
	if err != nil {
		return nil, err
	}
	proven, err := trust.Verify(data)
	if err != nil {
		return nil, redirectOfAuthority(err, trust, data)
	}

	v := &Verification{Receipt: proven}
	if err := options.checkStatement(ctx, proven.Statement); err != nil {
		return nil, err
	}
	if err := options.checkLanding(ctx, v); err != nil {
		return nil, err
	}
	if err := options.checkLog(ctx, trust, v); err != nil {
		return nil, err
	}
	if slices.Contains(proven.Statement.Extensions, receipt.Extension{Name: "x-earlier", Value: "unknown"}) {
		v.Notes = append(v.Notes, "earlier attempts are unknown and not counted: this ledger succeeded another, or an assignment could not show them")
	}
	return v, nil
}

func (o VerifyOptions) validate() error {
	landings := 0
	for _, given := range []bool{o.Base != "", o.Onto != "", o.AnyBase} {
		if given {
			landings++
		}
	}
	switch {
	case o.Receipt == "" && o.Commit == "" && o.Note == "":
		return problem.Input("no receipt was given").Hint("name its file, or pass --commit SHA to read that commit's git note")
	case o.Receipt != "" && o.Note != "":
		return problem.Input("a receipt file and --note exclude each other").Hint("pass one of them")
	case landings > 1:
		return problem.Input("--base, --onto and --any-base exclude each other").Hint("pass one of them")
	case landings == 0 && o.Authorizing:
		return problem.Input("--authorizing must be told where the change lands, as a review covers only base to commit").
			Hint("add --onto REF, --base SHA or --any-base")
	case o.MaxAge < 0:
		return problem.Input("--max-age is negative").Hint("pass an age such as 12h or 30d")
	case o.Log.TokenFile != "" && o.Log.Location == "":
		return problem.Input("--token-file is for a log, and none was given").Hint("add --log URL")
	}
	for _, policy := range o.Policies {
		if !isHex(policy, 64) {
			return problem.Input("--policy %.80q is not a digest of 64 hex digits", policy).Hint("`sequester policy digest` prints one")
		}
	}
	if o.Base == noBase {
		return checkObjectID("--commit", o.Commit)
	}
	return cmp.Or(checkObjectID("--commit", o.Commit), checkObjectID("--base", o.Base))
}

// checkObjectID refuses an abbreviation, for which anyone can make a commit.
func checkObjectID(flag, id string) error {
	if id != "" && !isHex(id, 40) && !isHex(id, 64) {
		return problem.Input("%s %q is not a full commit id", flag, id).Hint("`git rev-parse REVISION` prints one")
	}
	return nil
}

func isHex(text string, digits int) bool {
	_, err := hex.DecodeString(text)
	return err == nil && len(text) == digits
}

func notVerified(format string, args ...any) *problem.Error {
	return problem.Refused("%w: %w", receipt.ErrNotVerified, fmt.Errorf(format, args...))
}

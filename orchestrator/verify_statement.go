package orchestrator

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/packets"
)

const (
	maxEvidenceBytes = 1 << 30
	// maxClockSkew is how far the signer's clock may be ahead of the verifier's.
	maxClockSkew = 5 * time.Minute
)

// checkStatement holds a statement to the demands that need no repository or log.
func (o VerifyOptions) checkStatement(ctx context.Context, s receipt.Statement) error {
	return cmp.Or(o.checkRepo(s), o.checkEvidence(s), o.checkAuthority(s), o.checkPolicy(s), o.checkAge(s, time.Now()), o.checkArtifact(ctx, s))
}

func (o VerifyOptions) checkAuthority(s receipt.Statement) error {
	switch {
	case o.Authorizing && !s.Authorizes:
		return notVerified("it is genuine, but its verdict, %s, does not authorize", s.Verdict)
	case o.Authorizing && s.Basis == receipt.BasisOwner && !o.AllowOwner:
		return notVerified("it authorizes by the owner's word, not by a review").Hint("--allow-owner accepts that")
	}
	return nil
}

// checkRepo tries the name as it is too, since a configured one is not put in any
// normal form. It never repeats what was given, which may hold a credential.
func (o VerifyOptions) checkRepo(s receipt.Statement) error {
	names := []string{o.Repo, packets.RepositoryName(o.Repo)}
	named := func(name string) bool { return name != "" && evidence.Digest([]byte(name)) == s.Repo }
	if o.Repo == "" || strings.EqualFold(o.Repo, s.Repo) || slices.ContainsFunc(names, named) {
		return nil
	}
	return notVerified("it is for another repository, whose name has the digest %s", s.Repo).
		Hint("--repository takes the name in the review's report: the configured one, else the origin's URL, else the folder's name")
}

func (o VerifyOptions) checkPolicy(s receipt.Statement) error {
	if len(o.Policies) == 0 || slices.ContainsFunc(o.Policies, func(digest string) bool { return strings.EqualFold(digest, s.Policy) }) {
		return nil
	}
	return notVerified("the review ran under another policy, %s", s.Policy)
}

func (o VerifyOptions) checkAge(s receipt.Statement, now time.Time) error {
	signed := s.Time.UTC().Format(time.RFC3339)
	switch {
	case o.MaxAge == 0:
	case s.Time.Unix() > now.Add(maxClockSkew).Unix(): // time.Time cannot compare the largest of them
		return notVerified("it is dated %s, in the future, so its age is unknown", signed).Hint("check the clocks here and where the review ran")
	case now.Sub(s.Time) > o.MaxAge:
		return notVerified("it is dated %s, which is longer ago than --max-age allows", signed).Hint("get a new verdict: sequester review --again")
	}
	return nil
}

func (o VerifyOptions) checkEvidence(s receipt.Statement) error {
	if o.Evidence == "" {
		return nil
	}
	data, err := home.ReadUserFile("evidence", o.Evidence, maxEvidenceBytes)
	switch {
	case err != nil:
		return err
	case evidence.Digest(data) == s.Evidence:
		return nil
	case evidence.Digest([]byte(strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n"))) == s.Evidence:
		return notVerified("the evidence was saved with CRLF line endings or a byte order mark; copy the original as binary")
	}
	return notVerified("it does not commit to this evidence")
}

func (o VerifyOptions) checkArtifact(ctx context.Context, s receipt.Statement) error {
	switch {
	case o.Artifact == "":
		return nil
	case s.Artifact == "":
		return notVerified("it names no artifact").Hint("use the receipt that `sequester release` gave")
	}
	digest, err := home.DigestUserFile(ctx, "artifact", o.Artifact)
	if err == nil && digest != s.Artifact {
		return notVerified("it is for the artifact %s, and this file is %s", s.Artifact, digest)
	}
	return err
}

package assignment

import (
	"cmp"
	"encoding/hex"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const (
	maxNameBytes = 255
	maxPathBytes = 4096
	maxAccounts  = 16
	// maxGeneration is the largest whole number that any JSON reader keeps exactly.
	maxGeneration = 1<<53 - 1
)

const aTime = "a time, such as 2030-01-31T12:00:00Z"

func isPadded(text string) bool { return text != strings.TrimSpace(text) }

// isSlip is true of a pattern that looks like an exception, and would except nothing
// that its writer meant. A slip in any other pattern only allows less.
func isSlip(pattern string) bool {
	body, excepts := strings.CutPrefix(strings.TrimSpace(pattern), "!")
	if !excepts {
		return false
	}
	for _, escaped := range strings.Split(strings.ReplaceAll(body, `\\`, ""), `\`)[1:] {
		if escaped == "" || !strings.ContainsRune(`*?[]{} `, rune(escaped[0])) {
			return true
		}
	}
	return isPadded(pattern) || isPadded(body)
}

func lower(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func isHex(text string, size int) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && len(raw) == size && text == strings.ToLower(text)
}

func (a *Assignment) normalize() {
	for _, word := range []*string{&a.Format, &a.Commit, &a.Tree, &a.Base, &a.Content, &a.Packet, &a.Policy, (*string)(&a.Earlier)} {
		*word = lower(*word)
	}
	if a.Base == "none" {
		a.Base = ""
	}
	for i := range a.Accounts {
		a.Accounts[i] = lower(a.Accounts[i])
	}
	slices.Sort(a.Accounts)
	a.Accounts = slices.Compact(a.Accounts)
	for i := range a.Receipts {
		a.Receipts[i] = strings.ReplaceAll(a.Receipts[i], "\r", "")
	}
	a.Lineage = strings.TrimPrefix(a.Lineage, "refs/heads/")
	a.Submitter = cmp.Or(wire.SubmitterName(a.Submitter), a.Submitter)
	a.Expires = a.Expires.UTC().Truncate(time.Second)
}

func (a *Assignment) validate() error {
	isLine := func(text string, limit int) bool { return len(text) <= limit && safetext.Line(text) == text }
	isName := func(text string) bool { return text != "" && isLine(text, maxNameBytes) && !isPadded(text) }
	idSize := len(a.Commit) / 2
	for _, member := range []struct {
		name  string
		valid bool
		want  string
	}{
		{"repository", isName(a.Repository), "the repository's name, with no space around it"},
		{"lineage", a.Lineage == "" || isName(a.Lineage) && !strings.HasPrefix(a.Lineage, "refs/heads/"),
			"the name of a branch or a pull request, with no space around it"},
		{"generation", 0 < a.Generation && a.Generation <= maxGeneration, "a whole number from 1"},
		{"submitter", a.Submitter == "" || isName(a.Submitter) && wire.SubmitterName(a.Submitter) != "", "a caller's name: token:NAME, user:NAME or owner"},
		{"expires", 2000 <= a.Expires.Year() && a.Expires.Year() <= 9999, aTime},
		{"commit", isHex(a.Commit, 20) || isHex(a.Commit, 32), "a full commit id"},
		{"tree", isHex(a.Tree, idSize), "a full tree id"},
		{"base", a.Base == "" || isHex(a.Base, idSize), "a full commit id, or empty for a first commit"},
		{"content", IsDigest(a.Content), "64 hex digits"},
		{"packet", IsDigest(a.Packet), "64 hex digits"},
		{"policy", IsDigest(a.Policy), "64 hex digits"},
		{"accounts", len(a.Accounts) <= maxAccounts && all(a.Accounts, isName), "a short list of providers of the config"},
		{"paths", 0 < len(a.Paths) && len(a.Paths) <= MaxPaths && all(a.Paths, func(p string) bool { return len(p) <= 2*maxPathBytes }),
			`a list of 1 to 1000 patterns; "**" allows every path`},
		{"receipt_folder", path.IsAbs(cmp.Or(a.ReceiptFolder, "/")) && isLine(a.ReceiptFolder, maxPathBytes), "an absolute path"},
		{"earlier", a.Earlier == evidence.PastNone || a.Earlier == evidence.PastUnknown, `"none" or "unknown"`},
	} {
		if !member.valid {
			return problem.Input("%q must be %s", member.name, member.want)
		}
	}
	if i := slices.IndexFunc(a.Paths, isSlip); i >= 0 {
		return problem.Input(`"paths": the exception %.200q has a stray space or backslash`, a.Paths[i]).Hint("write it as !src/keys")
	}
	if _, err := packets.MatchPaths(a.Paths); err != nil {
		return problem.Input(`"paths": %w`, err)
	}
	return nil
}

func all(list []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(list, func(item string) bool { return !holds(item) })
}

package service

import (
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const (
	maxNameBytes    = 255
	maxCommandBytes = 4096
)

// checkForm refuses what is wrong with a request on any daemon. It returns the
// request with its ids in lower case.
func checkForm(r wire.Submit, key string) (wire.Submit, error) {
	for _, field := range [][2]string{
		{"the idempotency key", key}, {"repository", r.Repository}, {"range", r.Range}, {"lineage", r.Lineage},
		{"reviewer", r.Reviewer}, {"host", r.Host}, {"provider", r.Provider}, {"model", r.Model},
	} {
		if name, text := field[0], field[1]; len(text) > maxNameBytes || safetext.Line(text) != text {
			return r, problem.Input("%s is not one line of at most %d bytes", name, maxNameBytes).Hint("shorten it, and leave out what cannot be seen")
		}
	}
	for _, id := range []struct {
		name  string
		value *string
		git   bool
	}{{"commit", &r.Commit, true}, {"base", &r.Base, true}, {"upload", &r.Upload, false}, {"assignment", &r.Assignment, false}} {
		*id.value = strings.ToLower(*id.value)
		if fits := isHex(*id.value, 0, 64) || id.git && isHex(*id.value, 40); !fits {
			return r, problem.Input("%s is not a full id in hex", id.name).Hint("give all of its digits")
		}
	}
	switch {
	case r.Repository == "":
		return r, problem.Input("the request names no repository").Hint("give its name, such as example.com/acme/app")
	case len(r.Test) > maxCommandBytes:
		return r, problem.Input("test is over %d bytes", maxCommandBytes).Hint("give the name of a test in the daemon's config")
	case r.Range != "" && (r.Upload != "" || r.Commit != "" || r.Base != ""):
		return r, problem.Input("a range goes with no upload, commit or base").Hint("give a range of a configured repository, or the commit and its base")
	case r.Range == "" && r.Commit == "" && r.Upload == "": // A packet has no commit.
		return r, problem.Input("the request names no change").Hint("give the commit and its base, or a range of a configured repository")
	case r.Commit != "" && r.Commit == r.Base:
		return r, problem.Input("the commit is its own base").Hint("give the commit that it builds on as the base")
	case !plainRange(r.Range):
		return r, problem.Input("%q is not a range of branches, tags or commits", r.Range).Hint("write it as in main..feature")
	}
	return r, nil
}

func isHex(text string, lengths ...int) bool {
	return slices.Contains(lengths, len(text)) && strings.Trim(text, "0123456789abcdef") == ""
}

// plainRange leaves out the forms that search a repository or read its reflog.
func plainRange(text string) bool {
	return !strings.ContainsAny(text, ":{}\\*?[ ") && !strings.HasPrefix(text, "-") && !strings.Contains(text, "..-")
}

// checkRepository admits one spelling of each repository, so that no other can
// start a fresh lineage or stand beside it in a list.
func (s *Service) checkRepository(caller wire.Caller, name string) error {
	if !caller.Reaches(name) {
		return problem.Refused("%w: %s may not submit to %q", wire.ErrForbidden, caller.Name, name).
			Hint("it may name, in this spelling: %s", strings.Join(caller.Repositories, ", "))
	}
	if _, configured := s.options.Serve.Repositories[name]; configured {
		return nil
	}
	for configured := range s.options.Serve.Repositories {
		if fold(configured) != fold(name) {
			continue
		}
		refusal := problem.Input("%q is another spelling of a configured repository", name)
		if caller.Reaches(configured) {
			return refusal.Hint("name it %q", configured)
		}
		return refusal.Hint("ask the daemon's owner for a token that names it as the config does")
	}
	if normal := normalName(name); normal != name {
		return problem.Input("the repository's name is not in its normal form").Hint("leave out the scheme, the user and .git, as in example.com/acme/app")
	}
	return nil
}

// normalName is packets.RepositoryName, also for what that has already made of a URL.
func normalName(name string) string {
	name = strings.TrimSpace(name)
	host, _, hasPath := strings.Cut(name, "/")
	domain, port, hasPort := strings.Cut(host, ":")
	if hasPath && (strings.HasPrefix(host, "[") || hasPort && port != "" && strings.Trim(port, "0123456789") == "" || !hasPort && strings.Contains(domain, ".") && strings.Trim(domain, ".") != "") {
		if normal := packets.RepositoryName("ssh://" + strings.ReplaceAll(name, "%", "%25")); normal != "" {
			return normal
		}
	}
	return packets.RepositoryName(name)
}

func fold(name string) string {
	return normalName(cases.Fold().String(norm.NFKC.String(name)))
}

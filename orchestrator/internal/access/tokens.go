package access

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// TokenPrefix begins every token, so that people and scanners know one.
const TokenPrefix = "sqtr_"

const (
	day             = 24 * time.Hour
	defaultLifetime = 90 * day
	maxLifetime     = 731 * day

	maxTokens         = 1000
	maxName           = 64
	maxRepositories   = 64
	maxRepositoryName = 512
)

// Tokens are the tokens of a state folder. Any number of goroutines and processes
// may use them at once, and each sees a change as soon as it is made.
type Tokens struct {
	file tokenFile
}

// OpenTokens touches nothing on disk.
func OpenTokens(state home.State) *Tokens { return &Tokens{file: tokenFile{state: state}} }

// Create makes a token, durably. Its holder is "token:NAME", like every earlier
// and later holder of that name.
func (t *Tokens) Create(request wire.TokenRequest) (*wire.NewToken, error) {
	token, err := describe(request)
	if err != nil {
		return nil, err
	}
	secret := TokenPrefix + rand.Text()
	err = t.file.change(func(records []record) ([]record, error) {
		if at := named(records, token.Name); at >= 0 {
			if !request.Replace && !passed(records[at].Expires) {
				return nil, problem.Input("there is a token named %s already", token.Name).
					Hint("to renew it and end the old one, add --force")
			}
			records = slices.Delete(records, at, at+1)
		}
		if len(records) >= maxTokens {
			return nil, problem.Refused("there are %d tokens, which is the limit", maxTokens).Hint("revoke those that have expired or are not used")
		}
		records = append(records, record{Token: token, SHA256: digest(secret)})
		slices.SortFunc(records, func(a, b record) int { return strings.Compare(a.Name, b.Name) })
		return records, nil
	})
	if err != nil {
		return nil, err
	}
	return &wire.NewToken{Token: token, Secret: secret}, nil
}

// Revoke ends a token, durably, and returns what it was.
func (t *Tokens) Revoke(name string) (*wire.Token, error) {
	name, err := TokenName(name)
	if err != nil {
		return nil, err
	}
	var revoked wire.Token
	err = t.file.change(func(records []record) ([]record, error) {
		at := named(records, name)
		if at < 0 {
			return nil, problem.Input("token %s: %w", name, wire.ErrNotFound).Hint("see `sequester token list`")
		}
		revoked = records[at].Token
		return slices.Delete(records, at, at+1), nil
	})
	if err != nil {
		return nil, err
	}
	return &revoked, nil
}

// List returns the tokens that were not revoked, expired ones too.
func (t *Tokens) List() (*wire.Tokens, error) {
	records, err := t.file.read()
	if err != nil {
		return nil, err
	}
	list := &wire.Tokens{Tokens: []wire.Token{}}
	for _, r := range records {
		list.Tokens = append(list.Tokens, r.Token)
	}
	return list, nil
}

// Credential stands for the holder of a token. It keeps only the digest.
func (t *Tokens) Credential(secret string) Credential {
	const hint = "the daemon's owner makes one with `sequester token create NAME --role ROLE`"
	sum := digest(secret)
	return func() (wire.Caller, error) {
		records, err := t.file.read()
		if err != nil {
			return wire.Caller{}, err
		}
		at := slices.IndexFunc(records, func(r record) bool { return r.SHA256 == sum })
		if at < 0 {
			return wire.Caller{}, unauthenticated("the token is unknown or was revoked").Hint(hint)
		}
		token := records[at].Token
		if passed(token.Expires) {
			return wire.Caller{}, unauthenticated("the token %s expired at %s", token.Name, token.Expires.Format(time.RFC3339)).Hint(hint)
		}
		return wire.Caller{Name: "token:" + token.Name, Role: token.Role, Repositories: slices.Clone(token.Repositories)}, nil
	}
}

func named(records []record, name string) int {
	return slices.IndexFunc(records, func(r record) bool { return r.Name == name })
}

func passed(deadline time.Time) bool { return !time.Now().Before(deadline) }

// TokenName returns a name in its one spelling. Its error does not quote the
// name, which may be a secret given by mistake.
func TokenName(given string) (string, error) {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	name := strings.ToLower(given)
	if strings.HasPrefix(name, TokenPrefix) {
		return "", problem.Input("that looks like a token, not like a token's name").Hint("see the names with `sequester token list`")
	}
	if name == "" || len(name) > maxName || len(name) != len(given) ||
		strings.Trim(name, alphanumeric+"._-") != "" || !strings.Contains(alphanumeric, name[:1]) {
		return "", problem.Input("a token's name is at most %d ASCII letters, digits, dots, dashes and underscores, and begins with a letter or digit", maxName).
			Hint("name it after its holder, such as ci or alice")
	}
	return name, nil
}

// CheckRequest says what is wrong with a request, whatever tokens there are.
func CheckRequest(request wire.TokenRequest) error {
	_, err := describe(request)
	return err
}

func describe(request wire.TokenRequest) (wire.Token, error) {
	name, err := TokenName(request.Name)
	if err != nil {
		return wire.Token{}, err
	}
	if request.Lifetime < 0 || request.Lifetime > int64(maxLifetime/time.Second) {
		return wire.Token{}, problem.Input("a token lasts between a second and %d days", maxLifetime/day).Hint("choose a lifetime such as 30d, and renew the token when it ends")
	}
	lifetime := time.Duration(request.Lifetime) * time.Second
	if lifetime == 0 {
		lifetime = defaultLifetime
	}
	now := time.Now().UTC().Truncate(time.Second)
	token := wire.Token{
		Name: name, Role: request.Role, Repositories: slices.Compact(slices.Sorted(slices.Values(request.Repositories))),
		Created: now, Expires: now.Add(lifetime),
	}
	return token, checkReach(token)
}

func checkReach(token wire.Token) error {
	switch {
	case !slices.Contains(wire.Roles(), token.Role):
		return problem.Input("%q is no role", safetext.Clip(string(token.Role), maxName)).Hint("choose owner, releaser, operator or auditor")
	case len(token.Repositories) == 0:
		return nil
	case token.Role == wire.Owner || token.Role == wire.Auditor:
		// An owner could make a wider token, and there is one log for all repositories.
		return problem.Input("an %s cannot be limited to repositories", token.Role).Hint("leave them out, or choose the role operator or releaser")
	case len(token.Repositories) > maxRepositories:
		return problem.Input("a token can name at most %d repositories", maxRepositories).Hint("make several tokens")
	}
	for _, name := range token.Repositories {
		if name == "" || len(name) > maxRepositoryName || name != strings.TrimSpace(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return problem.Input("%q is no repository's name", safetext.Clip(name, maxName)).Hint("use the name that `sequester jobs` shows, such as example.com/team/app")
		}
	}
	return nil
}

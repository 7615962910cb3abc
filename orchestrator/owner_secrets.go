package orchestrator

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

func (o *office) secrets() *broker.Secrets {
	return &broker.Secrets{Dir: o.dir, MasterKey: o.settings.KeyFile}
}

// findSecrets is for a process that does not keep the ledger, and so only reads them.
func findSecrets(configPath string) (*broker.Secrets, error) {
	settings, err := config.LoadAuthority(configPath)
	if settings == nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	return &broker.Secrets{Dir: state.Authority(), MasterKey: settings.KeyFile}, nil
}

// declaredSecrets returns where each secret of a bot's, or of `run`, is now declared to go.
func (o *office) declaredSecrets(owner string) (map[string][]string, error) {
	var (
		d   = &bot.Declaration{}
		err error
	)
	if owner == "" {
		d.Egress, err = config.LoadRunEgress(o.config)
	} else {
		d, err = bot.Load(owner)
	}
	if err != nil {
		return nil, err
	}
	return secretDestinations(d), nil
}

func parseSecretName(given actor.SecretName) (s actor.SecretName, err error) {
	if s.Name, err = reach.ParseSecretName(given.Name); err == nil && given.Bot != "" {
		s.Bot, err = bot.ParseName(given.Bot)
	}
	return s, err
}

// custodySubject is how the record names a secret.
func custodySubject(s actor.SecretName) string {
	return s.Name + " of " + cmp.Or(s.Bot, "sequester run")
}

// Secrets lists the secrets that are stored or declared: those of one bot, or with "", all.
func (o Owner) Secrets(ctx context.Context, bot string) (*actor.Secrets, error) {
	return listSecrets().run(ctx, o.ledger(), actor.SecretQuery{Bot: bot})
}

func listSecrets() errand[actor.SecretQuery, actor.Secrets] {
	return ownerErrand("/v1/secrets/list", "List the secrets of services and MCP servers", func(o *office, _ string, in actor.SecretQuery) (list actor.Secrets, err error) {
		stored, err := o.secrets().All()
		if err != nil {
			return list, err
		}
		owners, err := secretOwners(in.Bot, stored)
		list.Secrets = []actor.Secret{}
		for _, owner := range owners {
			described, unread := o.describeSecrets(owner, stored[owner])
			if list.Secrets = append(list.Secrets, described...); in.Bot != "" && len(described) == 0 {
				return list, unread
			}
		}
		return list, err
	})
}

func secretOwners(only string, stored map[string][]string) ([]string, error) {
	if only != "" {
		name, err := bot.ParseName(only)
		if err != nil {
			return nil, err
		}
		return []string{name}, nil
	}
	owners := append(slices.Collect(maps.Keys(stored)), "")
	bots, err := bot.All()
	for _, b := range bots {
		owners = append(owners, b.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(owners))), err
}

// describeSecrets describes the stored ones even if their declaration cannot be read.
func (o *office) describeSecrets(owner string, stored []string) (described []actor.Secret, unread error) {
	declared, unread := o.declaredSecrets(owner)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(stored, maps.Keys(declared))))) {
		s := actor.Secret{SecretName: actor.SecretName{Name: name, Bot: owner}, Destinations: append([]string{}, declared[name]...)}
		if err := cmp.Or(unread, o.secrets().Check(owner, name, s.Destinations...)); err != nil {
			s.Problem = strings.Join(append([]string{err.Error()}, problem.Hints(err)...), "; ")
		} else if len(s.Destinations) == 0 {
			s.Problem = "nothing uses it any more"
		}
		described = append(described, s)
	}
	return described, unread
}

// AddSecret stores what value holds, for the services and MCP servers that are now declared to use it.
func (o Owner) AddSecret(ctx context.Context, name, bot string, value io.Reader) (*actor.Secret, error) {
	text, err := readCredential(value)
	if err != nil {
		return nil, err
	}
	return addSecret().run(ctx, o.ledger(), actor.SecretDeposit{SecretName: actor.SecretName{Name: name, Bot: bot}, Value: text})
}

func addSecret() errand[actor.SecretDeposit, actor.Secret] {
	return ownerErrand("/v1/secrets/add", "Store a secret, encrypted", func(o *office, by string, in actor.SecretDeposit) (s actor.Secret, err error) {
		if s.SecretName, err = parseSecretName(in.SecretName); err != nil {
			return s, err
		}
		declared, err := o.declaredSecrets(s.Bot)
		if err != nil {
			return s, err
		}
		if s.Destinations = declared[s.Name]; len(s.Destinations) == 0 {
			return s, errUndeclared(s.Bot, slices.Sorted(maps.Keys(declared)))
		}
		o.keys.Lock()
		defer o.keys.Unlock()
		return s, o.secrets().Put(s.Bot, s.Name, s.Destinations, []byte(in.Value), func() error {
			return o.RecordCustody(by, actor.SecretAdded, custodySubject(s.SecretName)+", for "+strings.Join(s.Destinations, " "))
		})
	})
}

// errUndeclared does not quote the name, which may be the value.
func errUndeclared(owner string, declared []string) error {
	err := problem.Input("%w: nothing in %s uses a secret of that name", actor.ErrNotFound, cmp.Or(owner, "the config's run.egress")).
		Hint("a secret is stored for where it goes, so declare its service or MCP server first")
	if len(declared) > 0 {
		err = err.Hint("the declared ones are %s", strings.Join(declared, ", "))
	}
	if owner == "" {
		err = err.Hint("for a bot's secret, add --bot NAME")
	}
	return err
}

// RemoveSecret deletes a stored secret.
func (o Owner) RemoveSecret(ctx context.Context, name, bot string) (*actor.SecretName, error) {
	return removeSecret().run(ctx, o.ledger(), actor.SecretName{Name: name, Bot: bot})
}

func removeSecret() errand[actor.SecretName, actor.SecretName] {
	return ownerErrand("/v1/secrets/remove", "Delete a secret", func(o *office, by string, in actor.SecretName) (actor.SecretName, error) {
		s, err := parseSecretName(in)
		if err != nil {
			return s, err
		}
		o.keys.Lock()
		defer o.keys.Unlock()
		return s, o.secrets().Remove(s.Bot, s.Name, func() error { return o.RecordCustody(by, actor.SecretRemoved, custodySubject(s)) })
	})
}

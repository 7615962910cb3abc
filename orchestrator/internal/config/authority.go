package config

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/authority"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// Authority is how everyday agents and devices are served.
type Authority struct {
	// Socket is a path. Listen is HOST:PORT, or empty if the daemon is to choose.
	Socket, Listen string
	// AllowHTTP lets Listen be off loopback without TLS.
	AllowHTTP bool
	// KeyFile is the master key's place, or "" for the usual one.
	KeyFile string
	// Retention is how long stories are kept. 0 is for ever.
	Retention time.Duration
	Policy    *actor.Policy

	// sources are the files that all this was read from.
	sources []string
}

type authoritySection struct {
	Socket      string     `key:"socket"`
	Listen      string     `key:"listen"`
	AllowHTTP   toggle     `key:"allow_http"`
	KeyFile     string     `key:"key_file"`
	Retention   lifetime   `key:"retention"`
	TimeZone    string     `key:"time_zone"`
	Spending    []spending `key:"spending"`
	Rules       string     `key:"rules"`
	HoldTimeout duration   `key:"hold_timeout"`
}

type spending struct {
	Scope      string   `key:"scope"`
	Tools      []string `key:"tools"`
	AmountAt   string   `key:"amount_at"`
	CurrencyAt string   `key:"currency_at"`
	Currency   string   `key:"currency"`
	Unit       keyword  `key:"unit"`
}

// LoadAuthority reads the settings for actors.
func LoadAuthority(path string) (*Authority, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	given := f.Authority
	a := &Authority{
		Socket: cmp.Or(f.optionalPath(given.Socket), state.ActorSocket()), Listen: strings.TrimSpace(given.Listen),
		AllowHTTP: bool(given.AllowHTTP), KeyFile: f.optionalPath(given.KeyFile), Retention: given.Retention.or(90 * day),
		sources: []string{f.path},
	}
	if a.Policy, err = f.actorPolicy(); err != nil || given.Rules == "" {
		return a, err
	}
	rules := f.localPath(given.Rules)
	a.sources = append(a.sources, rules)
	if a.Policy.Rules, err = home.ReadUserText("rules", rules, maxFileBytes); err != nil {
		return a, f.at("authority.rules", err)
	}
	if err := authority.CheckRules(a.Policy.Rules); err != nil {
		return a, problem.Input("%s: %w", rules, err).Hint("docs/authority.md has examples of rules")
	}
	return a, nil
}

func (f *file) validateAuthority() error {
	listen := f.Authority.Listen
	if _, port, err := net.SplitHostPort(strings.TrimSpace(listen)); listen != "" && (err != nil || port == "") {
		return f.at("authority.listen", problem.Input("authority.listen must be HOST:PORT, such as 127.0.0.1:8479"))
	}
	_, err := f.actorPolicy()
	return err
}

// actorPolicy leaves out the rules, which are in a file of their own.
func (f *file) actorPolicy() (*actor.Policy, error) {
	given := f.Authority
	p := &actor.Policy{HoldTimeout: time.Duration(given.HoldTimeout)}
	if p.HoldTimeout > actor.MaxHold {
		return nil, f.at("authority.hold_timeout", problem.Input("a call is held for at most %v", actor.MaxHold).Hint("hosts do not wait longer for a hook"))
	}
	if given.TimeZone != "" {
		var err error
		if p.Zone, err = loadZone(given.TimeZone); err != nil {
			return nil, f.at("authority.time_zone", err)
		}
	}
	for i, written := range given.Spending {
		rule, err := written.rule()
		if err != nil {
			return nil, f.at(item("authority.spending", i), err)
		}
		p.Spending = append(p.Spending, rule)
	}
	return p, nil
}

func (s spending) rule() (rule actor.Spending, err error) {
	rule = actor.Spending{AmountAt: cmp.Or(strings.TrimSpace(s.AmountAt), "amount"), CurrencyAt: strings.TrimSpace(s.CurrencyAt), Minor: s.Unit == "minor"}
	switch {
	case s.Scope == "" || len(s.Tools) == 0:
		return rule, problem.Input("a spending rule needs scope and tools").Hint(`write, for example: {scope: payments, tools: ["*pay"]}`)
	case s.Currency != "" && s.CurrencyAt != "":
		return rule, problem.Input("a spending rule has both currency and currency_at").Hint("keep currency only if the tool takes none")
	case slices.Contains(strings.Split(rule.AmountAt+"."+cmp.Or(rule.CurrencyAt, "currency"), "."), ""):
		return rule, problem.Input("amount_at or currency_at has an empty name").Hint("join the names of nested fields with dots, such as order.total")
	case s.Unit != "":
		if err := oneOf("unit", s.Unit, []string{"major", "minor"}); err != nil {
			return rule, err
		}
	}
	if rule.Scope, err = actor.Spend.Of(withoutArea(s.Scope, actor.Spend)); err != nil {
		return rule, err
	}
	for _, name := range s.Tools {
		tool, err := actor.Tool.Matching(withoutArea(name, actor.Tool))
		if err != nil {
			return rule, err
		}
		rule.Tools = append(rule.Tools, tool)
	}
	if s.Currency != "" {
		rule.Currency, err = actor.ParseCurrency(strings.TrimSpace(s.Currency))
	}
	return rule, err
}

func withoutArea(text string, area actor.Area) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), string(area)+":")
}

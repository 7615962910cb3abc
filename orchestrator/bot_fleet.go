package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/probes"
)

// These are internal types, and so serve only the command.
type (
	// Fleet is all bots of this machine.
	Fleet = wire.Fleet
	// FleetBot is one of them.
	FleetBot = wire.FleetBot
)

// SurveyFleet describes every bot that is declared or running. It needs no daemon.
func SurveyFleet(ctx context.Context) (*Fleet, error) {
	c, err := localDaemon(ctx)
	if err != nil {
		return nil, err
	}
	if c != nil {
		defer c.Close()
		return client.Do[Fleet](ctx, c, http.MethodGet, fleetRoute, nil)
	}
	return surveyFleet(nil, func(name string) error {
		_, err := readyBot(name, "")
		return err
	})
}

func surveyFleet(live []wire.LiveBot, check func(name string) error) (*Fleet, error) {
	all, err := bot.All()
	if err != nil {
		return nil, err
	}
	states := map[string]wire.ServiceState{}
	for _, running := range live {
		states[running.Name] = running.State
		if !slices.ContainsFunc(all, func(b bot.Listed) bool { return b.Name == running.Name }) {
			d, err := bot.Load(running.Name) // Its declaration is gone.
			all = append(all, bot.Listed{Name: running.Name, Declaration: d, Err: err})
		}
	}
	fleet := &Fleet{Bots: []FleetBot{}}
	for _, listed := range all {
		b := surveyBot(listed, check)
		b.State = cmp.Or(states[b.Name], wire.ServiceStopped)
		fleet.Bots = append(fleet.Bots, b)
	}
	slices.SortFunc(fleet.Bots, func(a, b FleetBot) int { return strings.Compare(a.Name, b.Name) })
	return fleet, nil
}

func surveyBot(listed bot.Listed, check func(name string) error) FleetBot {
	b, fault, digest := FleetBot{Name: listed.Name, Boundary: []wire.Allowance{}}, listed.Err, ""
	if d := listed.Declaration; fault == nil {
		b.Summary, b.Host, b.Model, b.Boundary = d.Summary, d.Host+" "+d.HostVersion, d.Provider+"/"+d.Model, allowances(d)
		digest, fault = d.Digest(), check(d.Name)
	}
	proof, err := bot.LastProof(listed.Name)
	if fault = cmp.Or(fault, err); fault != nil {
		b.Fault = tellFault(fault)
	}
	if proof != nil {
		b.Proof = &wire.FleetProof{Time: proof.Time, Entry: proof.Entry, Admitted: proof.Admitted, Outdated: proof.Declaration != digest, Claims: claimsOf(proof.Probes)}
	}
	return b
}

// allowances leave out commands and variables, which may hold what their owner would not show.
func allowances(d *bot.Declaration) (all []wire.Allowance) {
	add := func(kind string, what any, how string) {
		all = append(all, wire.Allowance{Kind: kind, What: fmt.Sprint(what), How: how})
	}
	add("folder", d.WorkFolder, "write")
	for _, p := range d.Paths {
		add("path", p.Source, map[bool]string{false: "read", true: "write"}[p.Writable])
	}
	for _, host := range d.Egress.Hosts {
		add("host", host, "yes")
	}
	for _, network := range d.Egress.Networks {
		add("network", network, "yes")
	}
	for _, port := range d.Egress.Ports {
		add("port", port, cmp.Or(serverOn(d, port), "yes"))
	}
	for _, s := range d.Egress.Services {
		add("service", s.URL, cmp.Or(strings.Join(s.Methods, " "), "yes"))
		if s.Telegram != nil {
			for _, chat := range slices.Concat(s.Telegram.Users, s.Telegram.Chats) {
				add("telegram", chat, "yes")
			}
		}
	}
	for _, s := range d.MCP {
		add("mcp", s.Name, map[bool]string{false: "outside", true: "inside"}[s.Port == 0])
	}
	for _, secret := range d.Secrets {
		add("secret", secret, "its own")
	}
	for _, g := range d.Grants {
		terms := strings.Trim(strings.TrimPrefix(g.String(), string(g.Scope)), " ()")
		add("scope", g.Scope, cmp.Or(terms, "yes"))
	}
	add("limit", "memory", fmt.Sprintf("%d MiB", d.Memory>>20))
	add("limit", "processes", fmt.Sprint(d.Processes))
	return all
}

func claimsOf(results []probes.Result) []wire.Claim {
	badness := func(outcome string) int { // One that is unknown is the worst.
		return -slices.Index([]probes.Outcome{probes.Fail, probes.Gap, probes.Vacuous, probes.Pass}, probes.Outcome(outcome))
	}
	claims := []wire.Claim{}
	for _, r := range results {
		i := slices.IndexFunc(claims, func(c wire.Claim) bool { return c.Name == r.Name })
		if i < 0 {
			i, claims = len(claims), append(claims, wire.Claim{Name: r.Name, Outcome: string(r.Outcome)})
		}
		claims[i].Details = append(claims[i].Details, string(r.Outcome)+": "+r.Detail)
		if badness(string(r.Outcome)) > badness(claims[i].Outcome) {
			claims[i].Outcome = string(r.Outcome)
		}
	}
	return claims
}

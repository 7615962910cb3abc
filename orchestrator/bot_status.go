package orchestrator

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/supervise"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// BotStatus is how a bot stands. It is an internal type, and so serves only the command.
type BotStatus = wire.BotStatus

const (
	managedByUp      = "up"
	managedBySystemd = "systemd"
)

// serviceManager is whatever keeps a bot's services running.
type serviceManager interface {
	// Services has the gateway last.
	Services(ctx context.Context) ([]wire.BotService, error)
	// Restart takes servers and then the gateway, and returns once they are ready.
	Restart(ctx context.Context, services []string) error
}

// findManager returns nil if nothing is in charge of the bot.
func findManager(ctx context.Context, name string) (kind string, m serviceManager, services []wire.BotService, err error) {
	places, err := bot.PlacesOf(name)
	if err != nil {
		return "", nil, nil, err
	}
	if services, err = upSocket(places).Services(ctx); !errors.Is(err, supervise.ErrNotUp) {
		return managedByUp, upSocket(places), services, err
	}
	units, err := findUnits(name)
	if err == nil {
		services, err = units.Services(ctx)
	}
	if len(services) == 0 {
		return "", nil, nil, err
	}
	return managedBySystemd, units, services, nil
}

// InspectBot tells how a bot stands, even if its declaration is broken.
func InspectBot(ctx context.Context, name string) (*BotStatus, error) {
	name, err := bot.ParseName(name)
	if err != nil {
		return nil, err
	}
	status := &BotStatus{Name: name, Ports: []wire.BotPort{}}
	if status.Manager, _, status.Services, err = findManager(ctx, name); err != nil {
		return nil, err
	}
	if status.Sandbox, err = liveBot(ctx, name); err != nil {
		return nil, err
	}
	d, err := bot.Load(name)
	if err != nil && status.Manager == "" && status.Sandbox == nil {
		return nil, err
	}
	if err != nil {
		status.Fault = tellFault(err)
	} else {
		status.Ports = inspectPorts(ctx, d, status.Sandbox)
		if status.Fault, err = faultOf(ctx, name); err != nil {
			return nil, err
		}
	}
	if status.Manager == "" {
		status.Services = unmanagedServices(d, status.Sandbox)
	}
	return status, nil
}

// faultOf is as the fleet has it, so that the two agree.
func faultOf(ctx context.Context, name string) (*wire.Problem, error) {
	fleet, err := SurveyFleet(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range fleet.Bots {
		if b.Name == name {
			return b.Fault, nil
		}
	}
	return &wire.Problem{Detail: "the daemon has no such declaration", Hints: []string{"start it with the config folder that this command has"}}, nil
}

func tellFault(err error) *wire.Problem {
	return &wire.Problem{Detail: err.Error(), Hints: problem.Hints(err)}
}

func inspectPorts(ctx context.Context, d *bot.Declaration, live *wire.LiveBot) []wire.BotPort {
	ports := []wire.BotPort{}
	for _, port := range d.Egress.Ports {
		p := wire.BotPort{Port: port, Service: serverOn(d, port), Answers: supervise.PortAnswers(ctx, port)}
		if live != nil {
			p.Connections = live.Connections[port]
		}
		ports = append(ports, p)
	}
	return ports
}

func serverOn(d *bot.Declaration, port uint16) string {
	for _, s := range d.Outside() {
		if s.Port == port {
			return s.Name
		}
	}
	return ""
}

// unmanagedServices has only what the daemon knows of services that were started by hand.
func unmanagedServices(d *bot.Declaration, live *wire.LiveBot) (services []wire.BotService) {
	gateway := wire.BotService{Name: bot.Gateway, State: wire.ServiceStopped}
	if live != nil {
		gateway.State, gateway.PID = live.State, live.PID
	} else {
		for _, s := range d.Outside() {
			services = append(services, wire.BotService{Name: s.Name, State: wire.ServiceStopped})
		}
	}
	return append(services, gateway)
}

// liveBot returns nil unless the daemon runs this gateway.
func liveBot(ctx context.Context, name string) (*wire.LiveBot, error) {
	c, err := localDaemon(ctx)
	if c == nil {
		return nil, err
	}
	defer c.Close()
	live, err := client.Do[wire.LiveBots](ctx, c, http.MethodGet, liveBotsRoute, nil)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(live.Bots, func(b wire.LiveBot) bool { return b.Name == name }); i >= 0 {
		return &live.Bots[i], nil
	}
	return nil, nil
}

// RestartBot restarts a service, or all if it is "", and with any of them the gateway. It
// then waits, for at most wait, to see the gateway connect to each server that it restarted.
func RestartBot(ctx context.Context, name, service string, wait time.Duration) (*BotStatus, error) {
	d, err := readyBot(name, "") // What could not start again is not stopped.
	if err != nil {
		return nil, err
	}
	all := d.Services()
	servers := all[:len(all)-1]
	if service != "" {
		named, err := findService(d, service)
		if err != nil {
			return nil, err
		}
		servers = slices.DeleteFunc(slices.Clone(servers), func(s bot.Service) bool { return s.Name != named.Name })
	}
	_, manager, managed, err := findManager(ctx, d.Name)
	switch {
	case err != nil:
		return nil, err
	case manager == nil:
		return nil, problem.Refused("neither systemd nor `bot up` is running %s", d.Name).Hint("run `sequester bot install %[1]s`, or `sequester bot up %[1]s`", d.Name)
	case !slices.EqualFunc(managed, all, func(m wire.BotService, s bot.Service) bool { return m.Name == s.Name }):
		return nil, problem.Refused("%s now declares other services than were started", d.Name).Hint("install it again, or end `bot up` and start that again")
	}
	if err := manager.Restart(ctx, append(serviceNames(servers), bot.Gateway)); err != nil {
		return nil, err
	}
	if err := awaitConnections(ctx, d.Name, servers, wait); err != nil {
		return nil, err
	}
	return InspectBot(ctx, d.Name)
}

// ErrNotConnected means that a restart was done, and the gateway was not seen to reach a server.
var ErrNotConnected = errors.New("did not connect")

func awaitConnections(ctx context.Context, name string, servers []bot.Service, wait time.Duration) error {
	for late := time.After(wait); len(servers) > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-late:
			return problem.Refused("the gateway of %s was restarted, but %w to %s on port %d within %v", name, ErrNotConnected, servers[0].Name, servers[0].Port, wait).
				Hint("read what the two have printed; `sequester bot status %s` shows whether it has since", name)
		case <-time.After(50 * time.Millisecond):
		}
		live, err := liveBot(ctx, name)
		if err != nil {
			return err
		}
		servers = slices.DeleteFunc(servers, func(s bot.Service) bool { return live != nil && live.Connections[s.Port] > 0 })
	}
	return nil
}

package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/actorclient"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/device"
)

// DeviceLink is the way between a device that takes permits and its authority. Whoever
// carries its messages is trusted with nothing.
type DeviceLink struct {
	Port DevicePort
	// Authority is the URL or the socket of the actors' door. Without it, that is the
	// socket of the daemon that Config describes.
	Authority, Config string
	// CAFile holds the only certificates that may vouch for a URL.
	CAFile string
}

func (l DeviceLink) relay() (*actorclient.Relay, error) {
	switch {
	case strings.Contains(l.Authority, "://"):
		caFile, err := doorCA(l.CAFile, l.Authority)
		if err != nil {
			return nil, err
		}
		return actorclient.NewRelay("", l.Authority, caFile)
	case l.CAFile != "":
		return nil, problem.Input("--ca is for an authority at a URL").Hint("pass --authority https://HOST:PORT too")
	case l.Authority != "":
		return actorclient.NewRelay(l.Authority, "", "")
	}
	settings, err := config.LoadAuthority(l.Config)
	if err != nil {
		return nil, err
	}
	return actorclient.NewRelay(settings.Socket, "", "")
}

// signed has the device sign a message for the authority.
func (l DeviceLink) signed(ctx context.Context, message device.Message) ([]byte, error) {
	answer, err := device.Port(l.Port).Ask(ctx, message)
	if err == nil && answer.Outcome != device.Signed {
		err = problem.Refused("the device would not sign the request: %s", answer.Reason).Hint("docs/permits.md explains its reasons")
	}
	return answer.Message, err
}

// Pair has the device ask to become an actor, and returns the code for the owner to approve.
func (l DeviceLink) Pair(ctx context.Context, name string) (actor.Pairing, error) {
	name, err := actor.ParseName(name)
	if err != nil {
		return actor.Pairing{}, err
	}
	relay, err := l.relay()
	if err != nil {
		return actor.Pairing{}, err
	}
	defer relay.Close()
	request, err := l.signed(ctx, device.Pair{Name: name})
	if err != nil {
		return actor.Pairing{}, err
	}
	return relay.Pair(ctx, request)
}

// DeviceAct is what a device made of the authority's answer, by its own account.
type DeviceAct struct {
	Acted bool `json:"acted"`
	// Reason is the verifier's name for a refusal, such as "denied" or "expired".
	Reason string `json:"reason,omitempty"`
	// Decision and Entry are the reason and the index of a permit that the device verified.
	Decision string  `json:"decision,omitempty"`
	Entry    *uint64 `json:"entry,omitempty"`
	// Acts counts those since the device's reset.
	Acts *uint64 `json:"acts"`
}

// Ask has the device ask for a permit, and hands it the answer. A refusal to act is
// an answer, not an error. params is JSON, or empty.
func (l DeviceLink) Ask(ctx context.Context, scope, params string) (DeviceAct, error) {
	question, err := deviceQuestion(scope, params)
	if err != nil {
		return DeviceAct{}, err
	}
	relay, err := l.relay()
	if err != nil {
		return DeviceAct{}, err
	}
	defer relay.Close()
	request, err := l.signed(ctx, question)
	if err != nil {
		return DeviceAct{}, err
	}
	receipt, err := relay.Permit(ctx, request)
	if err != nil {
		return DeviceAct{}, fmt.Errorf("the device got no permit: %w", aboutDevice(err))
	}
	answer, err := device.Port(l.Port).Ask(ctx, device.Permit{Receipt: receipt})
	if err != nil {
		return DeviceAct{}, problem.Refused("the device may have acted: %w", err).Hint("`sequester device status` counts its acts")
	}
	return DeviceAct{Acted: answer.Outcome == device.Accepted, Reason: answer.Reason, Decision: answer.Decision, Entry: answer.Entry, Acts: answer.Acts}, nil
}

// aboutDevice replaces the cure for an agent that is not paired.
func aboutDevice(err error) error {
	if refusal, ok := errors.AsType[*actorclient.Refusal](err); ok && errors.Is(refusal, actor.ErrUnknown) {
		return problem.Refused("%w", refusal).Hint("run `sequester device pair`")
	}
	return err
}

// deviceQuestion spells JSON as a request needs it: on one line, in ASCII.
func deviceQuestion(scopeText, params string) (device.Question, error) {
	scope, err := actor.ParseScope(scopeText)
	if err != nil {
		return device.Question{}, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(cmp.Or(params, "{}"))); err != nil || !utf8.ValidString(params) {
		return device.Question{}, problem.Input("the params are not JSON in UTF-8").Hint(`write them like '{"amount": 5, "currency": "USD"}', in single quotes`)
	}
	var ascii []byte
	for _, unit := range utf16.Encode(bytes.Runes(compact.Bytes())) {
		if unit <= '~' {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	if size := len(scope) + len(ascii); size > device.MaxQuestion {
		return device.Question{}, problem.Input("the scope and the params have %d bytes, and a request holds %d", size, device.MaxQuestion).Hint("send fewer params")
	}
	return device.Question{Scope: string(scope), Params: string(ascii)}, nil
}

// Package builtin is Sequester's own model reviewer. It runs inside the
// sandbox and holds no key. Nothing that it says is believed: the verdict is
// whatever the broker saw the model submit.
package builtin

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/sequester/sequester/adapters/internal/doorclient"
	"github.com/sequester/sequester/internal/review"
)

// maxStumbles bounds the replies that call no tool and the submissions that
// are sent back. The broker's budget bounds everything else.
const maxStumbles = 3

const reminder = "Only a call to " + review.SubmitReview + " counts as an answer. Finish the review and call it."

// A conversation is the history of one review in one provider's wire format.
// It keeps replies as they came, so that reasoning fields go back unchanged.
type conversation interface {
	// request returns the route and body that ask for the next reply.
	request() (route string, body []byte, err error)
	// receive adds a reply and returns the calls that it asks for.
	receive(reply []byte) ([]review.ToolCall, error)
	// answer adds the results of the last reply's calls.
	answer(results []answered)
	// say adds a user message.
	say(text string)
}

type answered struct {
	id string
	review.ToolResult
}

// Run reviews until the model has submitted a verdict. root is the sandbox's
// file system.
func Run(ctx context.Context, brief review.Brief, root fs.FS) error {
	history, err := begin(brief)
	if err != nil {
		return err
	}
	history.say(brief.Prompt)
	door := doorclient.New(brief.Door)

	for stumbles := 0; stumbles < maxStumbles; {
		calls, err := nextCalls(ctx, door, history)
		if err != nil {
			return err
		}
		if len(calls) == 0 {
			stumbles++
			history.say(reminder)
			continue
		}

		var results []answered
		submitted := false
		for _, call := range calls {
			result, err := door.Use(ctx, root, call)
			if err != nil {
				return err
			}
			results = append(results, answered{call.ID, result})
			if call.Name == review.SubmitReview && result.Failed {
				stumbles++
			}
			submitted = submitted || call.Name == review.SubmitReview && !result.Failed
		}
		if submitted {
			return nil
		}
		history.answer(results)
	}
	return nil // The orchestrator reports the missing verdict from what it saw.
}

// FirstRequest returns the body with which Run begins.
func FirstRequest(brief review.Brief) ([]byte, error) {
	history, err := begin(brief)
	if err != nil {
		return nil, err
	}
	history.say(brief.Prompt)
	_, body, err := history.request()
	return body, err
}

func begin(brief review.Brief) (conversation, error) {
	switch brief.API {
	case "anthropic":
		return &messages{brief: brief}, nil
	case "openai":
		return &responses{brief: brief}, nil
	case "openai-chat":
		return newChat(brief), nil
	}
	return nil, fmt.Errorf("unknown provider API %q", brief.API)
}

func nextCalls(ctx context.Context, door *doorclient.Client, history conversation) ([]review.ToolCall, error) {
	route, body, err := history.request()
	if err != nil {
		return nil, err
	}
	reply, err := askModel(ctx, door, route, body)
	if err != nil {
		return nil, err
	}
	calls, err := history.receive(reply)
	if err != nil {
		return nil, fmt.Errorf("read the provider's reply: %w", err)
	}
	return calls, nil
}

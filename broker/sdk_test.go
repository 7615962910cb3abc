// Compiling the SDKs a second time, for the race detector, takes minutes and
// reaches no code of the broker that the other tests miss.

//go:build !race

package broker_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/testkit/provider"
)

// sdkTurn sends the conversation so far through an official SDK. It returns the
// reply's text and calls, and answers each call in the conversation.
type sdkTurn func(context.Context) (text string, calls []provider.Call, err error)

const (
	sdkPrompt = "review this"
	sdkResult = "package main"
)

func (r *rig) sdk(retries int) sdkTurn {
	if r.api == broker.Messages {
		return r.messagesSDK(anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(),
			anthropicoption.WithBaseURL(r.door.URL), anthropicoption.WithAPIKey("placeholder"), anthropicoption.WithMaxRetries(retries)))
	}
	client := openai.NewClient(option.WithBaseURL(r.door.URL+"/v1"), option.WithUnsafeAllowHTTP(),
		option.WithAPIKey("placeholder"), option.WithMaxRetries(retries))
	if r.api == broker.Responses {
		return r.responsesSDK(client)
	}
	return r.chatSDK(client)
}

func (r *rig) messagesSDK(client anthropic.Client) sdkTurn {
	params := anthropic.MessageNewParams{
		Model: model, MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(sdkPrompt))},
		Tools:    []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Required: []string{"url"}}, "read_file")},
	}
	send := func(ctx context.Context) (*anthropic.Message, error) {
		if !r.stream {
			return client.Messages.New(ctx, params)
		}
		var message anthropic.Message
		stream := client.Messages.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			if err := message.Accumulate(stream.Current()); err != nil {
				r.t.Errorf("the SDK cannot assemble the stream: %v", err)
			}
		}
		return &message, stream.Err()
	}
	return func(ctx context.Context) (text string, calls []provider.Call, err error) {
		message, err := send(ctx)
		if err != nil {
			return "", nil, err
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range message.Content {
			if text += block.Text; block.Type == "tool_use" {
				calls = append(calls, provider.Call{ID: block.ID, Name: block.Name, Input: string(block.Input)})
				results = append(results, anthropic.NewToolResultBlock(block.ID, sdkResult, false))
			}
		}
		params.Messages = append(params.Messages, message.ToParam(), anthropic.NewUserMessage(results...))
		return text, calls, nil
	}
}

func (r *rig) responsesSDK(client openai.Client) sdkTurn {
	params := responses.ResponseNewParams{
		Model: model,
		Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction("read_file", map[string]any{"required": []string{"url"}}, false)},
	}
	input := &params.Input.OfInputItemList
	*input = append(*input, responses.ResponseInputItemParamOfMessage(sdkPrompt, "user"))
	send := func(ctx context.Context) (*responses.Response, error) {
		if !r.stream {
			return client.Responses.New(ctx, params)
		}
		var response responses.Response
		stream := client.Responses.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			response = stream.Current().Response
		}
		return &response, stream.Err()
	}
	return func(ctx context.Context) (text string, calls []provider.Call, err error) {
		response, err := send(ctx)
		if err != nil {
			return "", nil, err
		}
		var results []responses.ResponseInputItemUnionParam
		for _, item := range response.Output {
			if item.Type != "function_call" {
				said := item.AsMessage().ToParam()
				*input = append(*input, responses.ResponseInputItemUnionParam{OfOutputMessage: &said})
				continue
			}
			call := item.AsFunctionCall()
			calls = append(calls, provider.Call{ID: call.CallID, Namespace: call.Namespace, Name: call.Name, Input: call.Arguments})
			*input = append(*input, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.CallID, call.Name))
			result := responses.ResponseInputItemParamOfFunctionCallOutput(sdkResult)
			result.OfFunctionCallOutput.CallID = openai.String(call.CallID)
			results = append(results, result)
		}
		*input = append(*input, results...)
		return response.OutputText(), calls, nil
	}
}

func (r *rig) chatSDK(client openai.Client) sdkTurn {
	params := openai.ChatCompletionNewParams{
		Model:    model,
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(sdkPrompt)},
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "read_file"})},
	}
	send := func(ctx context.Context) (*openai.ChatCompletion, error) {
		if !r.stream {
			return client.Chat.Completions.New(ctx, params)
		}
		var whole openai.ChatCompletionAccumulator
		stream := client.Chat.Completions.NewStreaming(ctx, params)
		defer stream.Close()
		for stream.Next() {
			if !whole.AddChunk(stream.Current()) {
				r.t.Error("the SDK cannot assemble the stream")
			}
		}
		return &whole.ChatCompletion, stream.Err()
	}
	return func(ctx context.Context) (text string, calls []provider.Call, err error) {
		completion, err := send(ctx)
		if err != nil {
			return "", nil, err
		}
		message := completion.Choices[0].Message
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			calls = append(calls, provider.Call{ID: call.ID, Name: call.Function.Name, Input: call.Function.Arguments})
			params.Messages = append(params.Messages, openai.ToolMessage(sdkResult, call.ID))
		}
		return message.Content, calls, nil
	}
}

func TestOfficialSDKsHoldAConversation(t *testing.T) {
	turns := []provider.Reply{
		{Text: "two files", Calls: []provider.Call{readFile, {ID: "call_other", Name: "read_file", Input: `{"url":"é"}`}}},
		{Text: "looks fine"},
	}
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, func(request provider.Request) provider.Reply {
			reply := turns[request.Turn]
			if m.stream { // with a comment before each event, as the broker adds while it holds a call
				events := reply.Events(request)
				reply.Raw = func(w http.ResponseWriter, _ *http.Request) {
					for _, event := range events {
						provider.Send(w, ": waiting\n\n", event)
					}
				}
			}
			return reply
		})
		turn := r.sdk(0)
		for _, want := range turns {
			if text, calls, err := turn(t.Context()); err != nil || text != want.Text || !slices.Equal(calls, want.Calls) {
				t.Fatalf("got %q, %+v, %v; want %+v", text, calls, err, want)
			}
		}

		r.wantLast(broker.Settled, broker.Answered)
		event, seen := r.recorded()[2], r.provider.Requests()[1]
		if want := []string{sdkPrompt, sdkResult, sdkResult}; !slices.Equal(event.Texts, want) || !slices.Equal(seen.Texts, want) {
			t.Errorf("texts: the broker has %q, the provider %q", event.Texts, seen.Texts)
		}
		if want := "[{call_read package main} {call_other package main}]"; fmt.Sprint(r.results) != want || fmt.Sprint(seen.Results) != want {
			t.Errorf("results: the gate has %q, the provider %q", r.results, seen.Results)
		}
		if spend := r.broker.Spend(); spend.ChargedInFull != 0 || len(r.gatedCalls()) != 2 || !slices.Equal(seen.Tools, []string{"read_file"}) {
			t.Errorf("spend %+v, gated calls %+v, tools %q", spend, r.gatedCalls(), seen.Tools)
		}
	})
}

func TestOfficialSDKsReadASubstitute(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		for _, original := range forbiddenCalls(m) {
			r := newRig(t, m, always(provider.Reply{Text: "two calls", Calls: []provider.Call{original, readFile}}))
			denied := denial(m)
			r.substitutes = map[string]*broker.Substitute{original.ID: denied}
			want := []provider.Call{{ID: original.ID, Namespace: denied.Namespace, Name: denied.Name, Input: string(denied.Input)}, readFile}
			if text, calls, err := r.sdk(0)(t.Context()); err != nil || text != "two calls" || !slices.Equal(calls, want) {
				t.Errorf("for %+v: got %q, %+v, %v", original, text, calls, err)
			}
		}
	})
}

func TestOfficialSDKsSeeACutReplyAsAnError(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, always(provider.Reply{Text: "looking", Calls: []provider.Call{readFile}, Cut: true}))
		_, _, err := r.sdk(0)(t.Context())
		if refusal, ok := errors.AsType[*openai.Error](err); ok {
			err = errors.New(refusal.Message) // its Error leaves that out
		}
		wantContains(t, fmt.Sprint(err), "broke off")
	})
}

func TestOfficialSDKsDoNotRetryAFinalRefusal(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		r := newRig(t, m, sayHello, func(o *broker.Options) { o.Budget.Tokens = 10 })
		_, _, err := r.sdk(5)(t.Context())

		status := 0
		if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
			status = refusal.StatusCode
		} else if refusal, ok := errors.AsType[*openai.Error](err); ok {
			status = refusal.StatusCode
		}
		if status != http.StatusTooManyRequests || len(r.recorded()) != 1 {
			t.Errorf("err = %v, after %d requests", err, len(r.recorded()))
		}
	})
}

func TestOfficialSDKsReadAReplyWithCallsTakenOut(t *testing.T) {
	other := provider.Call{ID: "call_other", Name: "read_file", Input: `{"path":"go.mod"}`}
	eachMode(t, func(t *testing.T, m mode) {
		t.Parallel()
		second := provider.Call{ID: "call_barred_too", Name: "forbidden_too"}
		d := newDesk(t, m, always(provider.Reply{Text: "four calls", Calls: []provider.Call{forbidden, readFile, second, other}}))
		// The first decision takes long enough for a keep-alive.
		pause := sync.OnceFunc(func() { time.Sleep(1200 * time.Millisecond) })
		d.onDecide = func(context.Context) error {
			pause()
			return nil
		}
		turn := d.sdk(0)
		for range 2 { // The second sends the first reply back.
			text, calls, err := turn(t.Context())
			if err != nil || !slices.Equal(calls, []provider.Call{readFile, other}) {
				t.Fatalf("got %+v, %v", calls, err)
			}
			wantContains(t, text, "four calls", `"forbidden_tool" did not run`, `"forbidden_too" did not run`, revoked.Denial())
		}
	})
}

func TestOfficialSDKsSeeAnActorsCutReplyAsAnError(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		d := newDesk(t, m, always(provider.Reply{Text: "looking", Calls: []provider.Call{readFile}, Cut: true}))
		if _, calls, err := d.sdk(0)(t.Context()); err == nil {
			t.Errorf("got the calls %+v", calls)
		}
	})
}

func TestOfficialSDKsDoNotRetryADenial(t *testing.T) {
	eachMode(t, func(t *testing.T, m mode) {
		d := newDesk(t, m, sayHello)
		d.refuse = true
		if _, _, err := d.sdk(5)(t.Context()); err == nil || len(d.reserved) != 1 {
			t.Errorf("err = %v, after %d requests", err, len(d.reserved))
		}
	})
}

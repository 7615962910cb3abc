// Compiling the SDK a second time, for the race detector, takes minutes.

//go:build !race

package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sequester/sequester/internal/testkit/provider"
)

// complete asks as a plain app does, which takes every chunk to have a choice.
func complete(w *world, client openai.ChatCompletionService, params openai.ChatCompletionNewParams, streamed bool) (*openai.ChatCompletion, error) {
	if !streamed {
		return client.New(w.Context(), params)
	}
	var whole openai.ChatCompletionAccumulator
	stream := client.NewStreaming(w.Context(), params)
	defer stream.Close()
	for stream.Next() {
		if chunk := stream.Current(); len(chunk.Choices) != 1 || !whole.AddChunk(chunk) {
			w.Errorf("the chunk %s does not fit", chunk.RawJSON())
		}
	}
	return &whole.ChatCompletion, stream.Err()
}

func TestChatEndpointServesTheOfficialSDK(t *testing.T) {
	w := newWorld(t)
	w.model(func(provider.Request) provider.Reply {
		return provider.Reply{Text: "At once.", Calls: []provider.Call{{Name: "unlock_door"}, {Name: "set_light", Input: `{"on":true}`}}}
	})
	d := w.serve("")
	w.run(0, "memory", "put", "home", "The hall light is number two.")
	w.run(0, "memory", "put", "work", "The merger is secret.")
	agent := d.pairAgent("voice", "model:openai-chat", "memory:read:home", "tool:set_light")
	// A service alone, unlike a client, reads nothing from the environment.
	client := openai.NewChatCompletionService(option.WithBaseURL(d.doorURL()+"/chat/openai-chat/v1"), option.WithAPIKey(agent.token), option.WithUnsafeAllowHTTP())
	params := openai.ChatCompletionNewParams{Model: "any", Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Be brief."), openai.UserMessage("Let me in.")}}
	refused := func(params openai.ChatCompletionNewParams, streamed bool, status int, why string) {
		t.Helper()
		_, err := complete(w, client, params, streamed)
		if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.StatusCode != status || !strings.Contains(refusal.Message, why) {
			t.Errorf("got %v, want %d and %q", err, status, why)
		}
	}

	for i, streamed := range []bool{false, true} {
		reply, err := complete(w, client, params, streamed)
		w.must(err)
		choice := reply.Choices[0]
		w.wantIn(choice.Message.Content, "At once.\n\n", `"unlock_door" did not run`, "scope_not_granted")
		if calls := choice.Message.ToolCalls; len(calls) != 1 || calls[0].Function.Arguments != `{"on":true}` || choice.FinishReason != "tool_calls" {
			t.Errorf("the app got %+v", choice)
		}
		told := w.provider.Requests()[i].Texts
		if w.wantIn(told[0], "Be brief.", "number two"); len(told) != 2 || strings.Contains(fmt.Sprint(told), "merger") {
			t.Errorf("the model was told %q", told)
		}

		legacy := params
		legacy.Functions = []openai.ChatCompletionNewParamsFunction{{Name: "unlock_door"}} //nolint:staticcheck // The old form is what is tested.
		refused(legacy, streamed, http.StatusBadRequest, "use tools and tool_calls")
	}

	w.run(0, "revoke", "voice", "memory:read:home", "tool:set_light")
	reply, err := complete(w, client, params, true)
	w.must(err)
	if choice, told := reply.Choices[0], w.provider.Requests()[2].Texts; len(choice.Message.ToolCalls) > 0 || choice.FinishReason != "stop" || told[0] != "Be brief." {
		t.Errorf("after the revocation the model was told %q, and the app got %+v", told, choice)
	}
	if d.atDoor(agent.token).request("GET", "/chat/openai-chat/v1/models", ""); w.provider.Requests()[3].Target != "/v1/models" {
		t.Error("the provider was not asked for its models")
	}
	w.run(0, "revoke", "voice", "model:openai-chat")
	refused(params, false, http.StatusForbidden, "scope_revoked")
	d.atDoor(agent.token).request("POST", "/chat/anthropic/v1/messages", "{}").wantsFinal("needs a provider whose api is openai-chat")
	w.wantRequests(4)
}

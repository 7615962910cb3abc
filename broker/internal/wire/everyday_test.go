package wire

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func everyday(places ...template) (same []template) {
	for _, place := range places {
		same = append(same, template{place.format.Everyday(), place.text})
	}
	return same
}

const (
	madeUpPDF  = "data:application/pdf;base64,JVBERi0="
	pdfBlock   = `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0="}}`
	clientTool = `{"type":"function","name":"f"}`
)

func TestEverydayAgentMaySendWhatAReviewerMayNot(t *testing.T) {
	for _, r := range []rule{
		{places: everyTop, allowed: []string{`"truncation":"auto"`, `"service_tier":"priority"`, `"speed":"fast"`, `"context_management":{"edits":[{"type":"compact_20260112"}]}`}},
		{places: []template{{Chat(), `{"model":HOLE,"messages":[]}`}}, allowed: []string{`"another"`}},
		{places: messagesTools, allowed: []string{`{"type":"bash_20250124","name":"bash"}`, `{"type":"text_editor_20250728","name":"edit"}`}},
		{places: messagesBlocks, allowed: []string{pdfBlock}},
		{places: []template{messagesTurn}, allowed: []string{`{"role":"assistant","content":[{"type":"compaction","content":"so far"}]}`}},
		{places: responsesParts, allowed: []string{`{"type":"input_file","file_data":"` + madeUpPDF + `"}`, `{"type":"input_audio","audio_url":"data:audio/wav;base64,AA=="}`}},
		{places: chatParts, allowed: []string{`{"type":"file","file":{"file_data":"` + madeUpPDF + `"}}`, `{"type":"input_audio","input_audio":{"data":"AA=="}}`}},
		{places: []template{responsesItem}, allowed: []string{
			`{"type":"compaction","id":"cmp_1","encrypted_content":"x"}`, `{"type":"compaction_trigger"}`,
			`{"type":"agent_message","content":[{"type":"input_text","text":"hi"},{"type":"encrypted_content","encrypted_content":"x"}]}`,
		}},
	} {
		rule{places: everyday(r.places...), allowed: r.allowed}.check(t, "")
		rule{places: r.places, refused: r.allowed}.check(t, "")
	}
}

func TestNothingRunsIsFetchedOrIsKeptAtTheProviderOfAnEverydayAgent(t *testing.T) {
	const url = `"https://a.invalid/x"`
	for cure, rules := range map[string][]rule{
		"turn it off in the host": {
			{places: slices.Concat(messagesTools, chatTools, responsesPlaces), refused: []string{
				`{"type":"web_search_20250305"}`, `{"type":"mcp"}`, `{"type":"code_interpreter"}`,
				`{"type":"bash_code_execution_20250825"}`, `{"type":"invented_tomorrow"}`,
			}},
			{places: []template{responsesTop}, refused: []string{
				`"tools":[{"type":"web_search"}]`, `"tools":[` + clientTool + `,{"type":"web_search"}],"tool_choice":{"type":"web_search"}`,
			}},
			{places: everyTop, refused: []string{`"mcp_servers":[{}]`, `"container":"c"`, `"web_search_options":{}`}},
		},
		"choose another model": {{
			places: []template{{Chat(), `{"model":HOLE,"messages":[]}`}, {Messages(), `{"model":HOLE,"messages":[]}`}, {Responses(), `{"model":HOLE,"input":""}`}},
			refused: []string{
				`"openai/gpt-5.5:online"`, `"a/b:free:ONLINE"`, `"a/b\u003aonline"`, `"@preset/mine"`, `"a/b@preset/mine"`,
				`"gpt-4o-search-preview-2025-03-11"`, `"gpt-5-search-api"`, `"openai/o3-deep-research"`, `"groq/compound-mini"`, `"compound-beta"`,
			},
		}},
		"use tools and tool_calls": {
			{places: []template{chatTop}, refused: []string{`"functions":[{}]`, `"function_call":"auto"`}},
			{places: []template{chatMessage}, refused: []string{`{"role":"assistant","function_call":{}}`}},
		},
		"must fetch nothing": {
			{places: slices.Concat(messagesBlocks, responsesParts, chatParts), refused: []string{
				`{"type":"document","source":{"type":"url","url":` + url + `}}`, `{"type":"document","source":{"type":"base64","file_id":"f"}}`,
				`{"type":"input_file","file_id":"f"}`, `{"type":"input_file","file_data":` + url + `}`, `{"type":"input_file","file_data":"AA==","file_url":` + url + `}`,
				`{"type":"file","file":{"file_id":"f"}}`, `{"type":"file","file":{"file_data":"AA=="},"image_url":` + url + `}`,
				`{"type":"input_audio","audio_url":` + url + `}`, `{"type":"input_audio","input_audio":{"data":` + url + `}}`,
				`{"type":"input_audio","input_audio":{"data":"AA=="},"audio_url":` + url + `}`, `{"type":"compaction","file_id":"f"}`,
				`{"type":"input_audio","input_audio":{"data":"","url":` + url + `}}`, `{"type":"file","file":{"file_data":"","url":` + url + `}}`,
				`{"type":"document","source":{"type":"base64","data":` + url + `}}`, `{"type":"input_file","file_data":"AA==","source":{"url":` + url + `}}`,
			}},
		},
		"keep nothing there": {
			{places: everyTop, refused: []string{`"store":true`, `"previous_response_id":"r"`, `"conversation":"c"`, `"background":true`}},
			{places: []template{responsesItem}, refused: []string{`{"type":"item_reference","id":"i"}`, `{"type":"compaction","id":"i"}`}},
		},
		"names one model": {{places: everyTop, refused: []string{`"api_base":` + url, `"extra_headers":{}`, `"fallbacks":[{}]`}}},
		whyOneReply:       {{places: everyTop, refused: []string{`"n":2`}}},
	} {
		for _, r := range rules {
			rule{places: everyday(r.places...), refused: r.refused}.check(t, cure)
		}
	}
}

func TestUnaskedSearchIsTakenOffTheOffer(t *testing.T) {
	for _, place := range everyday(responsesPlaces...) {
		r, err := place.read(`{"type":"web_search"},` + clientTool + `,{"type":"image_generation"}`)
		if err != nil || !bytes.Contains(r.Body, []byte("["+clientTool+"]")) {
			t.Errorf("in %s: %+v, %v", place.text, r, err)
		}
	}
}

func TestEverydayRequestKeepsItsOwnCap(t *testing.T) {
	for members, want := range map[string]int64{`"x":1`: uncappedOutput, `"max_tokens":200000`: 200_000, `"max_completion_tokens":9`: 9} {
		place := everyday(chatTop)[0]
		r, err := place.read(members)
		if err != nil || r.MaxOutput != want || string(r.Body) != place.at(members).text {
			t.Errorf("%s: %+v, %v", members, r, err)
		}
	}
	image := `{"type":"image","source":{"type":"base64","data":"` + strings.Repeat("A", 1<<20) + `"}}`
	if r, err := everyday(messagesBlocks...)[0].read(image); err != nil || r.MaxInput/1000 != imageTokens/1000 {
		t.Errorf("an image reserves %d tokens, %v", r.MaxInput, err)
	}
}

func TestSummaryPassesOnlyToAnEverydayAgentAndIsCounted(t *testing.T) {
	for format, body := range map[*Format]string{
		Messages(): `{"content":[{"type":"compaction","content":"so far"}],"stop_reason":"end_turn","usage":{"input_tokens":5,"output_tokens":1,` +
			`"iterations":[{"type":"compaction","input_tokens":900,"output_tokens":90},{"type":"message","input_tokens":5,"output_tokens":1}]}}`,
		Responses(): `{"output":[{"type":"compaction","encrypted_content":"x"}],"status":"completed","usage":{"input_tokens":905,"output_tokens":91}}`,
	} {
		if _, err := format.ReadReply([]byte(body)); err == nil {
			t.Errorf("a reviewer got %s", body)
		}
		if reply, err := format.Everyday().ReadReply([]byte(body)); err != nil || *reply.Usage != (Usage{Input: 905, Output: 91}) {
			t.Errorf("%s: %+v, %v", body, reply, err)
		}
	}
}

// FuzzEverydayRequest checks that what leaves has none of the provider's tools, and would
// pass again.
func FuzzEverydayRequest(f *testing.F) {
	for _, place := range slices.Concat(messagesTools, chatTools, responsesPlaces) {
		f.Add([]byte(place.at(clientTool+`,{"type":"web_search"}`).text), "")
	}
	for _, place := range slices.Concat(messagesBlocks, chatParts, responsesParts) {
		f.Add([]byte(place.at(pdfBlock+`,{"type":"file","file":{"file_data":"AA=="}}`).text), "notes")
	}
	f.Add([]byte(chatMessage.at(`{"role":"system","content":"x"}`).text), "\xff\"")
	f.Fuzz(func(t *testing.T, body []byte, briefing string) {
		for _, format := range []*Format{Messages().Everyday(), Responses().Everyday(), Chat().Everyday()} {
			r, err := format.ReadRequest(body, Rules{Briefing: briefing})
			if err != nil {
				continue
			}
			var lenient struct{ Tools []struct{ Type string } }
			if err := json.Unmarshal(r.Body, &lenient); err != nil || r.MaxInput <= 0 || r.MaxOutput <= 0 {
				t.Fatalf("%s: %+v, %v", r.Body, r, err)
			}
			for _, tool := range lenient.Tools {
				if !isClientTool(tool.Type) && !slices.Contains([]string{"", "custom", "function", "namespace", "tool_search"}, tool.Type) {
					t.Fatalf("%s has a tool of type %q", r.Body, tool.Type)
				}
			}
			if again, err := format.ReadRequest(r.Body, Rules{}); err != nil || !bytes.Equal(again.Body, r.Body) {
				t.Fatalf("%s reads again as %+v, %v", r.Body, again, err)
			}
		}
	})
}

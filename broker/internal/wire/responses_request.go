package wire

import (
	"net/http"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

// Responses returns the format of OpenAI's Responses API.
func Responses() *Format {
	return &Format{
		Route: "/v1/responses", Path: "responses",
		Count: "responses/input_tokens", Models: "models",
		KeyHeader: "Authorization", KeyPrefix: "Bearer ",
		capFields: []string{"max_output_tokens", NoCap},
		headers:   responsesHeaders,
		request:   (*Request).responses,
		reply:     (*Reply).response,
		stream:    func() eventReader { return &responsesStream{drafts: newDrafts()} },
		errors:    errorStyle{eventName: "error"},

		substitute: Substitutes.response,
		omit:       Omission.response,
		namespaces: true,
	}
}

func responsesHeaders(_ *Format, from, to http.Header) {
	// Codex sets this when it declares its tools in the input.
	const lite = "X-Openai-Internal-Codex-Responses-Lite"
	if value := from.Get(lite); IsWord(value) {
		to.Set(lite, value)
	}
}

func (r *Request) responses(root *jsontree.Value, rules Rules) {
	if !r.everyday {
		forbid(root, whyDropped, "context_management")
	}
	forbid(root, whyDropped, "messages")
	r.responsesTools("", root.Get("tools"))
	r.preamble = r.preamble || root.Get("text") != nil
	if choice := root.Get("tool_choice"); choice.IsString() {
		oneOf(choice, whyTool, "none", "auto", "required")
	} else if oneOf(choice.Need("type"), whyTool, "function", "custom", "allowed_tools") == "allowed_tools" {
		r.responsesTools("", choice.Get("tools"))
	}

	if instructions := root.Get("instructions"); instructions != nil {
		r.Texts = append(r.Texts, r.prose(instructions)...)
	}
	if input := root.Need("input"); input.IsString() {
		r.Texts = append(r.Texts, r.prose(input)...)
	} else {
		for _, item := range input.Items() {
			r.Texts = append(r.Texts, r.inputItem(item)...)
		}
	}

	r.withdrawHosted()
	if !rules.Counting {
		root.SetBool("store", false) // the default is true
	}
	r.capOutput(root, rules, "max_output_tokens")
}

func (r *Request) responsesTools(namespace string, tools *jsontree.Value) {
	for _, tool := range tools.Items() {
		r.preamble = true
		var name string
		if r.everyday {
			if isOfferedUnasked(tool.Get("type").Text()) {
				r.hosted = append(r.hosted, tool)
				continue
			}
			name = r.offer(namespace, tool, "parameters")
		}
		if oneOf(tool.Need("type"), whyTool, "function", "custom", "namespace", "tool_search") == "tool_search" {
			oneOf(tool.Need("execution"), whyTool, "client")
		}
		r.responsesTools(name, tool.Get("tools"))
	}
}

// inputItem checks an item, and returns the texts that count as shown.
func (r *Request) inputItem(item *jsontree.Value) []string {
	forbidAttachments(item)
	r.responsesTools("", item.Get("tools"))

	kind := item.Get("type")
	if r.everyday && r.everydayItem(item) {
		return nil
	}
	switch kind.Text() {
	case "", "message":
		if item.Get("role") == nil || item.Get("content") == nil {
			item.Fault("has no role and content, so it refers to a stored item: %s", whyStored)
		}
		role := oneOf(item.Get("role"), whyRole, "user", "system", "developer", "assistant")
		if role != "assistant" {
			return r.content(item.Get("content"), r.inputPart)
		}
		r.content(item.Get("content"), outputPart)
	case "function_call_output", "custom_tool_call_output":
		texts := r.content(item.Need("output"), r.inputPart)
		r.addResult(item.Need("call_id"), texts)
		return texts
	case "tool_search_output":
		oneOf(item.Need("execution"), whyTool, "client")
		r.addResult(item.Need("call_id"), nil)
	case "tool_search_call":
		oneOf(item.Need("execution"), whyTool, "client")
	case "reasoning":
		if item.Get("id").IsSet() && !item.Get("encrypted_content").IsSet() && !item.Get("content").IsSet() {
			item.Fault("has an id and no content, so it refers to a stored item: %s", whyStored)
		}
		r.content(item.Get("summary"), outputPart)
		r.content(item.Get("content"), outputPart)
	case "configuration_update":
		if !r.everyday {
			forbid(item, whyModel, "model")
		}
	case "function_call", "custom_tool_call", "additional_tools":
	case "item_reference", "compaction", "compaction_trigger":
		kind.Fault("is %q: %s", kind.Text(), whyStored)
	default:
		kind.Fault("is %.40q: %s", kind.Text(), whyTool)
	}
	return nil
}

func (r *Request) inputPart(part *jsontree.Value) []string {
	if oneOf(part.Need("type"), whyContent, "input_text", "input_image") == "input_text" {
		return r.text(part)
	}
	r.image(part.Need("image_url"))
	return nil
}

// outputPart checks a part of what the model is said to have written.
func outputPart(part *jsontree.Value) []string {
	kinds := []string{"output_text", "input_text", "text", "summary_text", "reasoning_text", "refusal"}
	oneOf(part.Need("type"), whyContent, kinds...)
	forbid(part, whyContent, "image_url")
	return nil
}

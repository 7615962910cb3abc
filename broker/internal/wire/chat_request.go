package wire

import "github.com/sequester/sequester/broker/internal/jsontree"

// Chat returns the format of the Chat Completions API.
func Chat() *Format {
	return &Format{
		Route: "/v1/chat/completions", Path: "chat/completions", Models: "models",
		KeyHeader: "Authorization", KeyPrefix: "Bearer ",
		capFields: []string{"max_tokens", "max_completion_tokens", NoCap},
		request:   (*Request).chat,
		reply:     (*Reply).completion,
		stream:    func() eventReader { return &chatStream{places: make(map[int64]int)} },

		substitute: Substitutes.completion,
		omit:       Omission.completion,
	}
}

func (r *Request) chat(root *jsontree.Value, rules Rules) {
	if !r.everyday {
		forbid(root, whyDropped, "context_management")
	}
	r.chatTools(root.Get("tools"))
	r.preamble = r.preamble || root.Get("response_format") != nil
	if choice := root.Get("tool_choice"); !choice.IsString() {
		oneOf(choice.Need("type"), whyTool, "function", "custom", "allowed_tools")
		r.chatTools(choice.Get("allowed_tools").Get("tools"))
	}
	for _, message := range root.Need("messages").Items() {
		r.chatMessage(message)
	}

	if rules.Briefing != "" {
		brief(root.Get("messages"), rules.Briefing)
	}

	if r.Stream {
		r.hideUsage = r.everyday && !root.Get("stream_options").Get("include_usage").IsSet()
		root.Ensure("stream_options").SetBool("include_usage", true)
	}
	// OpenAI's reasoning models refuse the old field. Ollama ignores the new one.
	if rules.OpenAI {
		r.capOutput(root, rules, "max_completion_tokens", "max_tokens")
	} else {
		r.capOutput(root, rules, "max_tokens", "max_completion_tokens")
	}
}

func (r *Request) chatTools(tools *jsontree.Value) {
	for _, tool := range tools.Items() {
		r.preamble = true
		oneOf(tool.Need("type"), whyTool, "function", "custom")
		if r.everyday {
			r.offer("", tool.Get("function"), "parameters")
		}
	}
}

// brief adds text to the first message if that is the system's, and else puts one
// before it. Many chat templates take no system message in any other place.
func brief(messages *jsontree.Value, text string) {
	var first *jsontree.Value
	if items := messages.Items(); len(items) > 0 {
		first = items[0]
	}
	switch role, content := first.Get("role").Text(), first.Get("content"); {
	case role != "system" && role != "developer" || content == nil:
		messages.Insert(0, object{"role": "system", "content": text}.encode())
	case content.IsString():
		first.SetText("content", content.Text()+"\n\n"+text)
	default:
		content.Insert(content.Len(), object{"type": "text", "text": text}.encode())
	}
}

func (r *Request) chatMessage(message *jsontree.Value) {
	forbidAttachments(message)
	forbid(message, whyLegacy, "function_call")
	r.chatTools(message.Get("tools"))
	for _, call := range message.Get("tool_calls").Items() {
		oneOf(call.Get("type"), whyTool, "function", "custom")
	}

	texts := r.content(message.Get("content"), r.chatPart)
	switch oneOf(message.Need("role"), whyRole, "system", "developer", "user", "assistant", "tool") {
	case "assistant":
		return
	case "tool":
		r.addResult(message.Need("tool_call_id"), texts)
	}
	r.Texts = append(r.Texts, texts...)
}

func (r *Request) chatPart(part *jsontree.Value) []string {
	switch oneOf(part.Need("type"), whyContent, "text", "image_url", "refusal") {
	case "text":
		return r.text(part)
	case "image_url":
		r.image(part.Need("image_url").Need("url"))
	default:
		forbid(part, whyContent, "image_url")
	}
	return nil
}

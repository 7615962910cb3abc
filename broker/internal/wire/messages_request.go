package wire

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

// Messages returns the format of Anthropic's Messages API.
func Messages() *Format {
	return &Format{
		Route: "/v1/messages", Path: "v1/messages", Query: "beta=true",
		Count: "v1/messages/count_tokens", Models: "v1/models",
		KeyHeader: "X-Api-Key",
		capFields: []string{"max_tokens"},
		headers:   messagesHeaders,
		request:   (*Request).messages,
		reply:     (*Reply).message,
		stream:    func() eventReader { return &messagesStream{} },
		errors:    errorStyle{bodyType: "error", eventName: "error"},

		substitute: Substitutes.message,
		omit:       Omission.message,
	}
}

func messagesHeaders(f *Format, from, to http.Header) {
	const maxFlags = 32

	to.Set("Anthropic-Version", "2023-06-01") // the version whose streams this package reads
	var flags []string
	for flag := range strings.SplitSeq(strings.Join(from.Values("Anthropic-Beta"), ","), ",") {
		if flag = strings.TrimSpace(flag); IsWord(flag) && !f.refusesBeta(flag) && len(flags) < maxFlags {
			flags = append(flags, flag)
		}
	}
	if flags != nil {
		to.Set("Anthropic-Beta", strings.Join(flags, ","))
	}
}

// refusesBeta reports whether flag belongs to a feature that is refused in
// the body. Other flags pass, as hosts add new ones with every release.
func (f *Format) refusesBeta(flag string) bool {
	features := []string{
		"mcp-", "files-api", "code-execution", "web-", "skills", "advisor", "server-side-fallback", "fallback-",
		"message-threads", "oauth",
	}
	if !f.everyday {
		features = append(features, "compact", "fast-mode")
	}
	return slices.ContainsFunc(features, func(prefix string) bool { return strings.HasPrefix(flag, prefix) })
}

func (r *Request) messages(root *jsontree.Value, rules Rules) {
	for _, tool := range root.Get("tools").Items() {
		r.messagesTool(tool)
	}
	r.preamble = r.preamble || root.Get("output_config") != nil || root.Get("output_format") != nil ||
		root.Get("thinking") != nil
	for _, edit := range root.Get("context_management").Get("edits").Items() {
		// The model's own earlier thinking is all that may be cleared.
		if kind := edit.Need("type"); !r.everyday && !strings.HasPrefix(kind.Text(), "clear_thinking_") {
			kind.Fault("is %.40q: %s", kind.Text(), whyDropped)
		}
	}

	r.Texts = r.content(root.Get("system"), r.systemBlock)
	for _, message := range root.Need("messages").Items() {
		r.messagesTurn(message)
	}

	r.capOutput(root, rules, "max_tokens")
	if !r.everyday {
		fitThinking(root, r.MaxOutput)
	}
}

// fitThinking keeps a thinking budget below the output cap, as the API demands.
func fitThinking(root *jsontree.Value, outputCap int64) {
	const leastThinking = 1024

	thinking := root.Get("thinking")
	switch {
	case thinking.Get("budget_tokens").Count() < outputCap:
	case outputCap > leastThinking:
		thinking.SetCount("budget_tokens", max(leastThinking, outputCap/2))
	default:
		root.Delete("thinking")
	}
}

func (r *Request) messagesTool(tool *jsontree.Value) {
	r.preamble = true
	if r.everyday {
		r.offer("", tool, "input_schema")
		if isClientTool(tool.Get("type").Text()) {
			return
		}
	}
	oneOf(tool.Get("type"), whyTool, "custom")
}

func (r *Request) messagesTurn(message *jsontree.Value) {
	forbidAttachments(message)
	blocks := message.Get("content")
	switch oneOf(message.Need("role"), whyRole, "user", "assistant", "system") {
	case "user":
		r.Texts = append(r.Texts, r.content(blocks, r.userBlock)...)
	case "assistant":
		r.content(blocks, r.assistantBlock)
	case "system":
		// A message that is cleared stays in the body, but the model stops seeing it.
		texts := r.content(blocks, r.systemBlock)
		if clearAt := message.Get("clear_at"); clearAt == nil || clearAt.Text() == "never" {
			r.Texts = append(r.Texts, texts...)
		}
	}
}

func (r *Request) systemBlock(block *jsontree.Value) []string {
	if oneOf(block.Need("type"), whyContent, "text", "tool_addition", "tool_removal") == "text" {
		return r.text(block)
	}
	tool := block.Need("tool")
	if oneOf(tool.Need("type"), whyTool, "tool_reference", "tool_definition") == "tool_definition" {
		r.messagesTool(tool.Need("definition"))
	}
	return nil
}

func (r *Request) assistantBlock(block *jsontree.Value) []string {
	if oneOf(block.Need("type"), whyContent, "text", "thinking", "redacted_thinking", "tool_use") == "text" {
		return r.text(block)
	}
	return nil
}

func (r *Request) userBlock(block *jsontree.Value) []string {
	if block.Need("type").Text() != "tool_result" {
		return r.mediaBlock(block)
	}
	texts := r.content(block.Get("content"), r.resultBlock)
	r.addResult(block.Need("tool_use_id"), texts)
	return texts
}

func (r *Request) resultBlock(block *jsontree.Value) []string {
	if block.Need("type").Text() == "tool_reference" {
		return nil // names a tool that the request itself declares
	}
	return r.mediaBlock(block)
}

func (r *Request) mediaBlock(block *jsontree.Value) []string {
	switch oneOf(block.Need("type"), whyContent, "text", "image", "document", "search_result") {
	case "text":
		return r.text(block)
	case "image":
		r.addImage(inlineSource(block, "base64").Get("data"))
	case "search_result":
		r.preamble = true
		return r.content(block.Need("content"), r.mediaBlock)
	case "document":
		// Not base64: nothing bounds the tokens in a compressed PDF.
		r.preamble = true
		source := inlineSource(block, "text", "content")
		if source.Get("type").Text() == "text" {
			return r.prose(source.Need("data"))
		}
		return r.content(source.Need("content"), r.mediaBlock)
	}
	return nil
}

func inlineSource(block *jsontree.Value, kinds ...string) *jsontree.Value {
	source := block.Need("source")
	oneOf(source.Need("type"), whyContent, kinds...)
	forbid(source, whyContent, "url", "file_id")
	return source
}

package wire

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

const (
	// uncappedOutput is reserved for a request that sets no cap.
	uncappedOutput = 128_000
	// largestContext bounds what a model reads of one request, however many bytes it has.
	largestContext = 2_000_000
)

// Everyday returns the format as an agent that someone uses all day may speak it. Such an
// agent chooses its model, its price tier and its output cap, has its input compacted, and
// sends documents and sound. As for a reviewer, nothing may run or be fetched at the
// provider, and nothing is kept there, where another actor could ask for it.
func (f Format) Everyday() *Format {
	f.everyday = true
	return &f
}

// advise words a refusal for the user of an everyday agent, who can cure it.
func (f *Format) advise(refusal error) error {
	if !f.everyday {
		return refusal
	}
	for why, advice := range map[string]string{
		whyTool: "a tool that runs at the provider would pass the gate unseen, so turn it off in the host " +
			`(Claude Code: add "WebSearch" to permissions.deny in settings.json; Codex: set web_search = "disabled" in config.toml)`,
		whyLegacy:  "this old form of tool calls is not gated, so use tools and tool_calls",
		whyContent: "the provider must fetch nothing, so send text, images, PDFs and sound inline",
		whyStored:  "actors share the provider's account and keep nothing there, so send the whole conversation each time, with store off",
		whyModel:   "a request names one model, and nothing else about where it goes",
		whyPrice:   "only text replies are relayed",
	} {
		if what, ok := strings.CutSuffix(refusal.Error(), ": "+why); ok {
			return errors.New(what + ": " + advice)
		}
	}
	return refusal
}

// checkModel refuses the names that are known to bring the provider's own tools with them.
func checkModel(model *jsontree.Value) {
	marks := []string{":online", "@preset/", "-search-preview", "-search-api", "-deep-research", "groq/compound", "compound-beta"}
	name := strings.ToLower(model.Text())
	if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(name, mark) }) {
		model.Fault("is %.80q, which can run tools at the provider, where the gate does not see them: choose another model", name)
	}
}

// Offer is a tool that the client can run.
type Offer struct {
	Namespace, Name string
	schema          []byte
}

// Takes reports whether the tool's input may have a member called name. It is false
// once the request is shed.
func (o Offer) Takes(name string) bool {
	var schema struct{ Properties map[string]json.RawMessage }
	return json.Unmarshal(o.schema, &schema) == nil && schema.Properties[name] != nil
}

// offer notes a tool, and returns its name.
func (r *Request) offer(namespace string, tool *jsontree.Value, schema string) string {
	name := tool.Get("name").Text()
	r.Offers = append(r.Offers, Offer{namespace, name, tool.Get(schema).Bytes()})
	return name
}

// isClientTool knows the tools that Anthropic defines and the client runs. Their calls
// are like any other's.
func isClientTool(kind string) bool {
	date := strings.LastIndexByte(kind, '_')
	return date > 0 && slices.Contains([]string{"bash", "text_editor", "computer", "memory"}, kind[:date])
}

// isOfferedUnasked knows the provider's tools that Codex offers unless it is told not to.
func isOfferedUnasked(kind string) bool { return kind == "web_search" || kind == "image_generation" }

// withdrawHosted takes those off the offer, since the agent can work without them. A
// request that has no other tool is about them, and is refused.
func (r *Request) withdrawHosted() {
	const maxHosted = 8
	for _, tool := range r.hosted {
		if len(r.Offers) == 0 || len(r.hosted) > maxHosted {
			oneOf(tool.Get("type"), whyTool)
			return
		}
		tool.Remove()
	}
}

// everydayPart checks a block or a part of a kind that only an everyday agent may send,
// and reports whether it is one.
func (r *Request) everydayPart(part *jsontree.Value) bool {
	var carrier string // the one member that may hold an attachment
	switch part.Get("type").Text() {
	case "compaction", "encrypted_content":
	case "document":
		if part.Get("source").Get("type").Text() != "base64" {
			return false
		}
		r.images++ // Each page is read as one. Their number is not known.
		carrier = "source"
		inlineData(inlineSource(part, "base64").Get("data"))
	case "input_file":
		r.file(part)
	case "file":
		carrier = "file"
		r.file(part.Need(carrier))
	case "input_audio":
		if carrier = "input_audio"; part.Get(carrier) == nil {
			carrier = "audio_url"
			inlineData(part.Need(carrier))
		} else {
			forbid(part.Get(carrier), whyContent, "url")
			inlineData(part.Get(carrier).Need("data"))
		}
	default:
		return false
	}
	forbid(part, whyContent, slices.DeleteFunc(append(attachments(), "image_url", "source"), func(name string) bool { return name == carrier })...)
	return true
}

func (r *Request) file(file *jsontree.Value) {
	r.images++
	forbidAttachments(file)
	forbid(file, whyContent, "url")
	inlineData(file.Need("file_data"))
}

// inlineData accepts base64 and data URLs. Gateways fetch any other URL in their place.
func inlineData(v *jsontree.Value) {
	if data := v.Text(); strings.Contains(data, ":") && !strings.HasPrefix(data, "data:") {
		v.Fault("is a URL: %s", whyContent)
	}
}

// everydayItem is everydayPart for an item of the Responses API.
func (r *Request) everydayItem(item *jsontree.Value) bool {
	switch item.Get("type").Text() {
	case "compaction", "context_compaction":
		if item.Get("id").IsSet() && !item.Get("encrypted_content").IsSet() {
			item.Fault("has an id and no content, so it refers to a stored item: %s", whyStored)
		}
	case "agent_message":
		r.content(item.Need("content"), r.inputPart)
	case "compaction_trigger", "web_search_call": // The latter is history, from before the host was wired.
	default:
		return false
	}
	return true
}

// Shows reports whether the client is to have a step of the reply. One that did not ask
// for usage may not expect a chunk without a choice.
func (r *Request) Shows(step Step) bool { return !r.hideUsage || !step.usageOnly }

// FailedResponse renders e as the event with which a stream of the Responses API fails of
// its own accord. Codex reads an error's code from no other.
func FailedResponse(e Error) sse.Event {
	return Step{}.respelled("response.failed", object{"error": e, "response": object{"status": "failed", "error": e}}).Event
}

// CheckAnswer accepts what answers a count of tokens or a list of models: one JSON object.
func CheckAnswer(body []byte) error {
	_, err := jsontree.Parse(body)
	return err
}

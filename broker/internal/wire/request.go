package wire

import (
	"slices"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

// A token covers at least one byte, so a body's length bounds its tokens. These
// allowances cover the tokens that have no bytes in the body.
const (
	// PreambleTokens covers the instructions that a provider adds to explain
	// tools or an output format.
	PreambleTokens = 1024
	// imageTokens covers one image, which may compress to almost nothing.
	imageTokens = 50_000
)

// Why a request is refused.
const (
	whyTool     = "only tools that the client runs are allowed"
	whyLegacy   = whyTool + ", and they go in tools and tool_calls"
	whyContent  = "only inline text and images are allowed"
	whyStored   = "stored and resumed conversations are not allowed"
	whyModel    = "only the configured provider and model may answer"
	whyDropped  = "the provider must not drop or replace input"
	whyOneReply = "only one reply, within the output cap, is allowed"
	whyPrice    = "only the standard price is budgeted"
	whyRole     = "the role is unknown"
)

// Rules are what the operator allows.
type Rules struct {
	Model        string
	Pinned       bool // an everyday agent is held to Model too
	OutputTokens int64
	CapField     string // "" or one of Format.CapFields
	OpenAI       bool   // the server is OpenAI's own

	// Only an Everyday format has these, and it has no Model or OutputTokens.
	Briefing string // Chat only: text to add to the system message
	Counting bool   // the request asks for a count of its tokens, and no reply
}

// Request is a request that may leave.
type Request struct {
	Body   []byte // to send in place of the client's
	Stream bool

	// Texts are system text, user text and tool results. An Everyday format leaves
	// them, and those of the Results, empty.
	Texts   []string
	Results []Result

	MaxInput, MaxOutput int64 // upper bounds, in tokens
	CapSent             bool  // Body tells the provider of MaxOutput

	// Offers are the functions that the client can run. Only an Everyday format lists them.
	Offers []Offer

	everyday   bool
	images     int64
	imageBytes int64
	preamble   bool
	hosted     []*jsontree.Value // the provider's own tools that may be taken off the offer
	hideUsage  bool              // the client did not ask for the usage that the broker asks for
}

// Result is a tool result.
type Result struct{ ID, Text string }

// ReadRequest checks a client's body against the rules, in one parse. Its
// errors quote only the client's own text, and little of it.
func (f *Format) ReadRequest(body []byte, rules Rules) (*Request, error) {
	root, err := jsontree.Parse(body)
	if err != nil {
		return nil, err
	}
	r := &Request{Stream: root.Get("stream").Bool(), everyday: f.everyday}
	model := root.Need("model")
	if rules.Pinned {
		oneOf(model, "this sandbox has only the model "+rules.Model, rules.Model)
	}
	if f.everyday {
		checkModel(model)
	} else {
		oneOf(model, whyModel, rules.Model)
		checkReviewSettings(root)
	}
	checkSettings(root)
	f.request(r, root, rules)
	if err := root.Err(); err != nil {
		return nil, f.advise(err)
	}

	r.Body = root.Bytes()
	r.MaxInput = int64(len(r.Body)) + r.images*imageTokens
	if r.preamble {
		r.MaxInput += PreambleTokens
	}
	if f.everyday {
		r.MaxInput = min(r.MaxInput-r.imageBytes, largestContext)
	}
	return r, nil
}

// Shed returns the body, and lets go of it and of all that was read from it but the limits
// and the names of the Offers. A reply may stream for an hour.
func (r *Request) Shed() (body []byte) {
	body, r.Body, r.Texts, r.Results, r.hosted = r.Body, nil, nil, nil, nil
	for i := range r.Offers {
		r.Offers[i].schema = nil
	}
	return body
}

// checkSettings refuses the top-level fields that are known to do harm, on the
// three APIs and on the gateways and local servers that imitate them. One list
// serves all, since a gateway honours its own fields on every route.
func checkSettings(root *jsontree.Value) {
	forbid(root, whyTool, "mcp_servers", "container", "web_search_options", "search_parameters", "enable_search",
		"plugins", "data_sources")
	forbid(root, whyLegacy, "functions", "function_call")
	forbid(root, whyStored, "store", "previous_response_id", "conversation", "thread", "prompt", "background",
		"cached_content")
	forbid(root, whyModel, "models", "fallbacks", "fallback_credit_token", "context_window_fallback_dict", "route",
		"preset", "api_base", "base_url", "api_key", "custom_llm_provider", "extra_body", "extra_headers",
		"mock_response", "mock_tool_calls", "lora")
	forbid(root, whyDropped, "chat_template")
	forbid(root.Get("chat_template_kwargs"), whyDropped, "chat_template", "messages")
	forbid(root, whyOneReply, "n_predict", "max_new_tokens", "use_beam_search", "prediction", "audio")
	forbid(root.Get("prompt_cache_options"), whyOneReply, "prewarm")

	for _, name := range []string{"n", "best_of", "n_cmpl"} {
		if v := root.Get(name); v != nil && v.Count() != 1 {
			v.Fault("must be 1: %s", whyOneReply)
		}
	}
	for _, modality := range root.Get("modalities").Items() {
		oneOf(modality, whyPrice, "text")
	}
}

// checkReviewSettings refuses what would spoil a review or its budget, and harms
// no other agent.
func checkReviewSettings(root *jsontree.Value) {
	forbid(root, whyDropped, "compaction", "transforms", "truncate_prompt_tokens")
	oneOf(root.Get("truncation"), whyDropped, "disabled")
	oneOf(root.Get("service_tier"), whyPrice, "auto", "default", "standard_only", "flex")
	oneOf(root.Get("speed"), whyPrice, "standard")
}

// forbid faults each of the named members that is set.
func forbid(v *jsontree.Value, why string, names ...string) {
	for _, name := range names {
		if member := v.Get(name); member.IsSet() {
			member.Fault("is set: %s", why)
		}
	}
}

// forbidAttachments refuses what some servers fetch whatever the type of the
// message or block that carries it.
func forbidAttachments(v *jsontree.Value) {
	forbid(v, whyContent, attachments()...)
}

func attachments() []string {
	return []string{"file_id", "file_url", "file", "audio", "audio_url", "input_audio", "video_url", "images", "attachments"}
}

// capOutput lowers the cap fields that the client set, and sets usual if it set
// none. Where the operator has named a field, only that one is sent.
func (r *Request) capOutput(root *jsontree.Value, rules Rules, usual string, others ...string) {
	fields := append([]string{usual}, others...)
	var send []string
	r.MaxOutput = rules.OutputTokens
	if r.everyday {
		r.MaxOutput, rules.OutputTokens = MaxTokens, uncappedOutput
	}
	for _, name := range fields {
		if v := root.Get(name); v != nil {
			if v.Count() == 0 {
				v.Fault("must be at least 1")
			}
			r.MaxOutput = min(r.MaxOutput, v.Count())
			send = append(send, name)
		}
	}
	switch {
	case r.everyday && send == nil: // No one cap suits every model.
	case rules.CapField != "":
		send = []string{rules.CapField}
	case send == nil:
		send = []string{usual}
	}
	for _, name := range fields {
		if slices.Contains(send, name) {
			root.SetCount(name, r.MaxOutput)
			r.CapSent = true
		} else {
			root.Delete(name)
		}
	}
	// A provider that hears of no cap does not stop at the client's.
	if !r.CapSent {
		r.MaxOutput = rules.OutputTokens
	}
}

// content returns the texts of v, which is one string or a list of blocks.
func (r *Request) content(v *jsontree.Value, block func(*jsontree.Value) []string) []string {
	if v.IsString() {
		return r.prose(v)
	}
	var texts []string
	for _, item := range v.Items() {
		if r.everyday && r.everydayPart(item) {
			continue
		}
		forbidAttachments(item)
		texts = append(texts, block(item)...)
	}
	return texts
}

// text returns the text of a text block.
func (r *Request) text(block *jsontree.Value) []string {
	forbid(block, whyContent, "image_url", "source")
	return r.prose(block.Need("text"))
}

// prose returns a string that the model reads. Decoding it is most of a request's cost,
// and nobody looks at an everyday agent's.
func (r *Request) prose(v *jsontree.Value) []string {
	if r.everyday && v.IsString() {
		return nil
	}
	return []string{v.Text()}
}

// image accepts an image that is given as a data URL.
func (r *Request) image(url *jsontree.Value) {
	r.addImage(url)
	mediaType, _, _ := strings.Cut(url.Text(), ";base64,")
	switch mediaType {
	case "data:image/png", "data:image/jpeg", "data:image/gif", "data:image/webp":
	default:
		url.Fault("is not the data URL of an image: %s", whyContent)
	}
}

func (r *Request) addImage(data *jsontree.Value) {
	r.images++
	r.imageBytes += int64(len(data.Bytes()))
}

func (r *Request) addResult(id *jsontree.Value, texts []string) {
	r.Results = append(r.Results, Result{ID: id.Text(), Text: strings.Join(texts, "\n")})
}

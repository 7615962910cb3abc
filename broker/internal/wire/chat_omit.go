package wire

import (
	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

func (o Omission) completion(root *jsontree.Value) {
	choice := onlyChoice(root)
	message := choice.Get("message")
	for _, call := range message.Get("tool_calls").Items() {
		if o.IDs[call.Get("id").Text()] {
			call.Remove()
		}
	}
	o.addNote(message, message.Get("content").IsSet())
	if !tidyCalls(choice, message) {
		choice.SetText("finish_reason", "stop")
	}
}

// addNote adds to the content of a message or a delta.
func (o Omission) addNote(message *jsontree.Value, afterText bool) {
	note := o.Note
	if afterText {
		note = "\n\n" + note
	}
	if content := message.Get("content"); content == nil || content.IsString() {
		message.SetText("content", content.Text()+note)
	} else {
		content.Insert(content.Len(), object{"type": "text", "text": note}.encode())
	}
}

// tidyCalls reports whether a message or a delta has calls left. Providers refuse an empty
// list of them when it comes back.
func tidyCalls(choice, message *jsontree.Value) bool {
	choice.Delete("logprobs") // They spell the calls token by token.
	if !message.Get("tool_calls").IsSet() {
		message.Delete("tool_calls")
		return false
	}
	return true
}

func (s *chatStream) omitter(reply *Reply, o Omission) rewriter {
	noted, kept := false, map[int64]int64{} // from a call's index to its new one
	return func(step Step, data *jsontree.Value) []Step {
		choice := onlyChoice(data)
		delta := choice.Get("delta")
		if !noted {
			noted = true
			o.addNote(delta, s.spoke)
		}
		for _, piece := range delta.Get("tool_calls").Items() {
			index := piece.Get("index").Count()
			if o.IDs[reply.Calls[s.places[index]].ID] {
				piece.Remove()
				continue
			}
			if _, known := kept[index]; !known {
				kept[index] = int64(len(kept))
			}
			piece.SetCount("index", kept[index])
		}
		tidyCalls(choice, delta)
		if choice.Get("finish_reason").IsSet() && !o.leavesCalls(reply) {
			choice.SetText("finish_reason", "stop")
		}
		return step.edited(data)
	}
}

// keepAlive has the reply's id, without which some clients refuse a chunk.
func (s *chatStream) keepAlive() sse.Event {
	first, err := jsontree.Parse(s.first)
	if err != nil {
		return sse.Event{} // No chunk has come yet.
	}
	chunk := object{"choices": []object{{"index": 0, "delta": object{}}}}
	return sse.Event{Data: chunk.keep(first, "id", "object", "created", "model").encode()}
}

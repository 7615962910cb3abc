package wire

import (
	"crypto/rand"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

func (o Omission) response(response *jsontree.Value) {
	o.edit(response.Get("output"), itemCallID, newNoteItem(o.Note).finished())
}

func itemCallID(item *jsontree.Value) string {
	if call, ok := responsesCall(item); ok {
		return call.ID
	}
	return ""
}

// noteItem is the note as an item of the output.
type noteItem struct{ id, text string }

func newNoteItem(text string) noteItem { return noteItem{"msg_" + strings.ToLower(rand.Text()), text} }

func (n noteItem) finished() object { return n.spelled("completed", outputText(n.text)) }

func (n noteItem) spelled(status string, parts ...object) object {
	return object{"type": "message", "id": n.id, "role": "assistant", "status": status, "content": append([]object{}, parts...)}
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

// events spells the note as a provider would, at index.
func (n noteItem) events(index int64, send func(kind string, data object)) {
	part := func(kind, member string, value any) {
		send(kind, object{"output_index": index, "item_id": n.id, "content_index": 0, member: value})
	}
	send("response.output_item.added", object{"output_index": index, "item": n.spelled("in_progress")})
	part("response.content_part.added", "part", outputText(""))
	part("response.output_text.delta", "delta", n.text)
	part("response.output_text.done", "text", n.text)
	part("response.content_part.done", "part", outputText(n.text))
	send("response.output_item.done", object{"output_index": index, "item": n.finished()})
}

// omitter numbers the events anew, so that their sequence has no gap.
func (*responsesStream) omitter(_ *Reply, o Omission) rewriter {
	var (
		note     = newNoteItem(o.Note)
		at       *places
		sequence int64
	)
	return func(step Step, data *jsontree.Value) (steps []Step) {
		index, indexed := data.Get("output_index").TryCount()
		output := data.Get("response").Get("output")
		if at == nil {
			at = &places{note: index, gone: map[int64]bool{}}
			if step.Role == Final { // The calls were not streamed.
				at.note = int64(firstCall(output, itemCallID))
			}
			sequence, _ = data.Get("sequence_number").TryCount()
			note.events(at.note, func(kind string, event object) {
				event["sequence_number"] = sequence
				sequence++
				steps = append(steps, step.respelled(kind, event))
			})
		}
		switch {
		case step.Role == Calling && o.IDs[step.callID]:
			if indexed {
				at.gone[index] = true
			}
			return steps
		case step.Role == Final && output.Len() > 0:
			o.edit(output, itemCallID, note.finished())
		case indexed:
			data.SetCount("output_index", at.of(index))
		}
		data.SetCount("sequence_number", sequence)
		sequence++
		return append(steps, step.edited(data)...)
	}
}

func (*responsesStream) keepAlive() sse.Event { return Step{}.respelled("keepalive", object{}).Event }

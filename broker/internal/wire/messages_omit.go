package wire

import (
	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/broker/internal/sse"
)

func (o Omission) message(root *jsontree.Value) {
	if !o.edit(root.Get("content"), toolUseID, object{"type": "text", "text": o.Note}) {
		root.SetText("stop_reason", "end_turn")
	}
}

func (s *messagesStream) omitter(reply *Reply, o Omission) rewriter {
	var at *places
	return func(step Step, data *jsontree.Value) (steps []Step) {
		if at == nil {
			at = &places{note: data.Get("index").Count(), gone: map[int64]bool{}}
			steps = []Step{
				step.respelled("content_block_start", object{"index": at.note, "content_block": object{"type": "text", "text": ""}}),
				step.respelled("content_block_delta", object{"index": at.note, "delta": object{"type": "text_delta", "text": o.Note}}),
				step.respelled("content_block_stop", object{"index": at.note}),
			}
		}
		switch step.Event.Name {
		case "content_block_start", "content_block_delta", "content_block_stop":
			index := data.Get("index").Count()
			if step.Role == Calling && o.IDs[reply.Calls[s.blocks[index].call].ID] {
				at.gone[index] = true
				return steps
			}
			data.SetCount("index", at.of(index))
		case "message_delta":
			if delta := data.Get("delta"); delta.Get("stop_reason") != nil && !o.leavesCalls(reply) {
				delta.SetText("stop_reason", "end_turn")
			}
		}
		return append(steps, step.edited(data)...)
	}
}

func (*messagesStream) keepAlive() sse.Event { return Step{}.respelled("ping", object{}).Event }

package wire

import (
	"encoding/json"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

func (with Substitutes) message(root *jsontree.Value) {
	for _, block := range root.Get("content").Items() {
		if call, ok := with[toolUseID(block)]; ok {
			block.Replace(toolUse(call, call.Input).encode())
		}
	}
}

// toolUseID returns "" for a block that is no call.
func toolUseID(block *jsontree.Value) string {
	if block.Get("type").Text() != "tool_use" {
		return ""
	}
	return block.Get("id").Text()
}

func toolUse(call Call, input json.RawMessage) object {
	return object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input}
}

func (s *messagesStream) rewriter(reply *Reply, with Substitutes) rewriter {
	return func(step Step, data *jsontree.Value) []Step {
		if step.Role != Calling {
			return []Step{step}
		}
		index := data.Get("index").Count()
		call, ok := with[reply.Calls[s.blocks[index].call].ID]
		if !ok {
			return []Step{step}
		}
		switch kind := step.Event.Name; kind {
		case "content_block_start":
			delta := object{"type": "input_json_delta", "partial_json": string(call.Input)}
			return []Step{
				step.respelled(kind, object{"index": index, "content_block": toolUse(call, []byte("{}"))}),
				step.respelled("content_block_delta", object{"index": index, "delta": delta}),
			}
		case "content_block_stop":
			return []Step{step.respelled(kind, object{"index": index})}
		default:
			return nil
		}
	}
}

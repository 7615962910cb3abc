package wire

import "github.com/sequester/sequester/broker/internal/jsontree"

func (r *Reply) message(root *jsontree.Value) {
	for _, block := range root.Need("content").Items() {
		if call, ok := r.messagesCall(block); ok {
			r.addCall(call)
		}
		r.countProse(block, "text", "thinking")
	}
	r.StopReason = root.Need("stop_reason").Text()
	r.Unfinished = len(r.Calls) > 0 && !messagesFinished(r.StopReason)
	r.Usage = (&messagesUsage{compacts: r.compacts}).finish(root.Get("usage"))
}

// messagesCall checks a block of a reply, and returns its call if it is one.
func (r *Reply) messagesCall(block *jsontree.Value) (Call, bool) {
	if r.kind(block, "text", "thinking", "redacted_thinking", "tool_use") != "tool_use" {
		return Call{}, false
	}
	return Call{ID: block.Need("id").Text(), Name: block.Need("name").Text(), Input: block.Get("input").Bytes()}, true
}

// messagesFinished reports whether the model stopped of its own accord. The API
// closes a call's block even when the token limit falls inside it.
func messagesFinished(stopReason string) bool {
	return stopReason == "tool_use" || stopReason == "end_turn"
}

type messagesStream struct {
	started bool
	blocks  []streamedBlock
	usage   messagesUsage
}

type streamedBlock struct {
	call     int // index in Reply.Calls, or -1
	closed   bool
	streamed bool // deltas have replaced the input that the block began with
}

func (s *messagesStream) read(reply *Reply, step *Step, data *jsontree.Value) {
	kind := step.name(data)
	if kind == "ping" {
		step.Role = Alive
		return
	}
	if s.started == (kind == "message_start") {
		data.Fault("is a %s out of order", kind)
	}
	switch kind {
	case "message_start":
		s.started, s.usage.compacts = true, reply.compacts
		message := data.Need("message")
		forbid(message, "a stream must begin empty", "content", "stop_reason")
		s.usage.add(message.Get("usage"))
	case "content_block_start":
		s.startBlock(reply, step, data)
	case "content_block_delta":
		if block := s.openBlock(step, data); block != nil {
			block.addDelta(reply, step, data.Need("delta"))
		}
	case "content_block_stop":
		if block := s.openBlock(step, data); block != nil {
			block.closed = true
		}
	case "message_delta":
		step.Role = Closing
		if reason := data.Get("delta").Get("stop_reason"); reason != nil {
			reply.StopReason = reason.Text()
		}
		reply.Usage = s.usage.finish(data.Get("usage"))
	case "message_stop":
		step.Role = Final
		if reply.StopReason == "" {
			data.Fault("ends a message that has no stop reason")
		}
		for _, block := range s.blocks {
			if block.call >= 0 && (!block.closed || !messagesFinished(reply.StopReason)) {
				reply.Unfinished = true
			}
		}
	}
}

func (s *messagesStream) startBlock(reply *Reply, step *Step, data *jsontree.Value) {
	// Some clients place a block by its index, and some by its arrival.
	if data.Need("index").Count() != int64(len(s.blocks)) || reply.StopReason != "" {
		data.Fault("starts a block out of order")
	}
	block, content := streamedBlock{call: -1}, data.Need("content_block")
	if call, ok := reply.messagesCall(content); ok {
		step.Role, block.call = Calling, len(reply.Calls)
		reply.addCall(call)
	}
	step.addProse(content, "text", "thinking")
	s.blocks = append(s.blocks, block)
}

// openBlock returns the block that data belongs to.
func (s *messagesStream) openBlock(step *Step, data *jsontree.Value) *streamedBlock {
	index := data.Need("index").Count()
	if index >= int64(len(s.blocks)) || s.blocks[index].closed {
		data.Fault("belongs to no open block")
		return nil
	}
	if s.blocks[index].call >= 0 {
		step.Role = Calling
	}
	return &s.blocks[index]
}

func (b *streamedBlock) addDelta(reply *Reply, step *Step, delta *jsontree.Value) {
	isInput := delta.Need("type").Text() == "input_json_delta"
	switch {
	case isInput != (b.call >= 0):
		delta.Fault("does not suit its block")
	case !isInput:
		step.addProse(delta, "text", "thinking")
	case delta.Get("partial_json").IsSet():
		call := &reply.Calls[b.call]
		if !b.streamed {
			if len(call.Input) > 0 && string(call.Input) != "{}" {
				delta.Fault("adds to a call that began with its input")
			}
			b.streamed, call.Input = true, nil
		}
		reply.addInput(call, delta.Get("partial_json"))
	}
}

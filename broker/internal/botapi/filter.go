package botapi

import (
	"encoding/json"
	"maps"
	"net/http"
)

// What a bot may see of a message and of a chat. A listed user who forwards a message has
// chosen its text, as if they had pasted it. A group's title is left out, since any member
// may be able to set it.
const (
	messageMembers = "message_id message_thread_id is_topic_message media_group_id date edit_date chat from " +
		"text entities caption caption_entities rich_message reply_markup forward_origin forum_topic_created " +
		"photo document audio voice video video_note animation sticker location venue contact dice " +
		"reply_to_message quote"
	groupMembers = "id type is_forum is_direct_messages accent_color_id max_reaction_count accepted_gift_types"
	// A private chat describes a listed user.
	privateMembers = groupMembers + " first_name last_name username"
)

// object is a JSON object. It is read leniently, so that no stranger's text can make a whole
// batch unreadable. What is absent or of another type reads as empty.
type object map[string]json.RawMessage

func decode[T any](raw []byte) (value T) {
	_ = json.Unmarshal(raw, &value) // See object.
	return value
}

// encode is for objects, and what else has come from JSON.
func encode[T any](value T) json.RawMessage {
	raw, _ := json.Marshal(value)
	return raw
}

func (o object) get(name string) object { return decode[object](o[name]) }

// idOf returns the id of the user or chat called name, or 0.
func (o object) idOf(name string) int64 { return decode[int64](o.get(name)["id"]) }

func (o object) only(members string) object {
	maps.DeleteFunc(o, func(name string, _ json.RawMessage) bool { return !hasWord(members, name) })
	return o
}

// Failure returns an error in the Bot API's form.
func Failure(status int, description string) []byte {
	return encode(object{"ok": encode(false), "error_code": encode(status), "description": encode(description)})
}

func success(result json.RawMessage) Reply {
	return Reply{http.StatusOK, encode(object{"ok": encode(true), "result": result})}
}

// resultOf returns a reply's result, or else nil and the failure to pass on.
func resultOf(reply Reply) (json.RawMessage, Reply, error) {
	switch envelope := decode[object](reply.Body); {
	case reply.Status == http.StatusOK && string(envelope["ok"]) == "true" && envelope["result"] != nil:
		return envelope["result"], Reply{}, nil
	case reply.Status >= http.StatusBadRequest && string(envelope["ok"]) == "false":
		return nil, Reply{reply.Status, encode(envelope.only("ok error_code description parameters"))}, nil
	}
	return nil, Reply{}, ErrUnreadable
}

// filterReply takes strangers' words out of the answer to any method but getUpdates. A
// message that the bot has sent comes back with the one that it replied to.
func (g *Guard) filterReply(method string, reply Reply) (Reply, error) {
	raw, failure, err := resultOf(reply)
	if raw == nil {
		return failure, err
	}
	switch result := decode[object](raw); {
	case method == getMe:
		g.self.Store(decode[int64](result["id"]))
	case method == getFile:
		g.offer(decode[string](result["file_path"]))
	case method == getChat:
		raw = encode(filterChat(result))
	case result["message_id"] != nil:
		raw = encode(g.filterMessage(result))
	case raw[0] == '[':
		album := decode[[]object](raw)
		for i, message := range album {
			album[i] = g.filterMessage(message)
		}
		raw = encode(album)
	}
	return success(raw), nil
}

// lost describes a batch of which nothing was left.
type lost struct {
	count            int
	last, user, chat int64 // of the last update
}

func (g *Guard) filterUpdates(reply Reply, hasToken func([]byte) bool) (Reply, *lost, error) {
	raw, failure, err := resultOf(reply)
	if raw == nil {
		return failure, nil, err
	}
	var batch []object
	if json.Unmarshal(raw, &batch) != nil {
		return Reply{}, nil, ErrUnreadable
	}
	kept, dropped := []json.RawMessage{}, lost{}
	for _, update := range batch {
		filtered, user, chat := g.filterUpdate(update)
		if filtered != nil && !hasToken(filtered) {
			kept = append(kept, filtered)
		} else {
			dropped = lost{dropped.count + 1, decode[int64](update["update_id"]), user, chat}
		}
	}
	if len(kept) > 0 || dropped.count == 0 {
		return success(encode(kept)), nil, nil
	}
	return success(encode(kept)), &dropped, nil
}

// filterUpdate returns nil unless a listed user wrote, edited or pressed a button in a listed chat.
func (g *Guard) filterUpdate(update object) (filtered json.RawMessage, user, chat int64) {
	for _, kind := range []string{"message", "edited_message", "callback_query"} {
		event := update.get(kind)
		if event == nil {
			continue
		}
		isButton, message := kind == "callback_query", event
		if isButton {
			message = event.get("message")
		}
		if user, chat = event.idOf("from"), message.idOf("chat"); !g.isUsers(event) || !g.listed.HasChat(chat) {
			break
		}
		if message = g.filterMessage(message); isButton {
			event.only("id from chat_instance data")["message"] = encode(message)
		}
		return encode(object{"update_id": update["update_id"], kind: encode(event)}), user, chat
	}
	return nil, user, chat
}

// isUsers reports whether a listed user sent something in their own name.
func (g *Guard) isUsers(event object) bool {
	user := event.idOf("from")
	return user > 0 && g.listed.HasChat(user) && event["sender_chat"] == nil
}

// filterMessage edits a message in place. It keeps one that is replied to if a listed user
// or the bot wrote that.
func (g *Guard) filterMessage(message object) object {
	replied := message.get("reply_to_message")
	author := replied.idOf("from")
	known := g.isUsers(replied) || author != 0 && author == g.self.Load()
	if known && g.listed.HasChat(replied.idOf("chat")) && message["external_reply"] == nil {
		message["reply_to_message"] = encode(g.filterMessage(replied))
	} else {
		delete(message, "reply_to_message")
		delete(message, "quote")
	}
	if chat := message.get("chat"); chat != nil {
		message["chat"] = encode(filterChat(chat))
	}
	return message.only(messageMembers)
}

func filterChat(chat object) object {
	if decode[int64](chat["id"]) > 0 {
		return chat.only(privateMembers)
	}
	return chat.only(groupMembers)
}

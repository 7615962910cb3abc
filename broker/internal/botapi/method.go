package botapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/broker/internal/jsontree"
	"github.com/sequester/sequester/internal/reach"
)

const (
	getMe, getUpdates, getFile, getChat = "getMe", "getUpdates", "getFile", "getChat"
	setMyCommands                       = "setMyCommands"
)

// method is one that a bot may call, with the parameters that it may give.
type method struct{ name, params string }

func (m method) takes(param string) bool { return hasWord(m.params, param) }

func hasWord(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// findMethod ignores letter case, as Telegram does. None of these moves the token, fetches
// a message by its id, or shows anything to the public.
func findMethod(name string) (method, bool) {
	const (
		send = "chat_id message_thread_id direct_messages_topic_id disable_notification protect_content message_effect_id " +
			"reply_parameters reply_to_message_id allow_sending_without_reply reply_markup "
		text  = "text parse_mode entities link_preview_options disable_web_page_preview "
		media = send + "caption parse_mode caption_entities show_caption_above_media has_spoiler thumbnail duration width height "
	)
	for _, m := range []method{
		{getMe, ""},
		{getUpdates, "offset limit timeout allowed_updates"},
		{"getWebhookInfo", ""},
		{"deleteWebhook", "drop_pending_updates"},
		{getFile, "file_id"},
		{getChat, "chat_id"},
		{setMyCommands, "commands scope language_code"},
		{"answerCallbackQuery", "callback_query_id text show_alert cache_time"},
		{"sendMessage", send + text},
		{"sendMessageDraft", "chat_id message_thread_id draft_id text parse_mode entities"},
		{"editMessageText", "chat_id message_id reply_markup " + text},
		{"deleteMessage", "chat_id message_id"},
		{"sendChatAction", "chat_id message_thread_id action"},
		{"sendPhoto", media + "photo"},
		{"sendDocument", media + "document disable_content_type_detection"},
		{"sendAudio", media + "audio performer title"},
		{"sendVoice", media + "voice"},
		{"sendVideo", media + "video cover start_timestamp supports_streaming"},
		{"sendAnimation", media + "animation"},
		{"sendMediaGroup", send + "media"},
		{"setMessageReaction", "chat_id message_id reaction is_big"},
		{"pinChatMessage", "chat_id message_id disable_notification"},
		{"unpinChatMessage", "chat_id message_id"},
		{"createForumTopic", "chat_id name icon_color icon_custom_emoji_id"},
		{"editForumTopic", "chat_id message_thread_id name icon_custom_emoji_id"},
	} {
		if strings.EqualFold(m.name, name) {
			return m, true
		}
	}
	return method{}, false
}

// check refuses a call that could reach anybody but the listed chats, and turns off link
// previews, for which Telegram would fetch any URL.
func (g *Guard) check(m method, c *call) error {
	chat := c.params.Get("chat_id")
	if m.takes("chat_id") && !g.hasChat(chat) {
		return &Denied{http.StatusForbidden, reach.NotListed, m.name + " " + chat, "that chat is not listed under egress.telegram"}
	}
	for name := range c.params {
		if why := g.objection(m, name, c.params.Get(name)); why != "" {
			return &Denied{http.StatusBadRequest, reach.ParameterRefused, m.name + " " + name, fmt.Sprintf("%.40s %s", name, why)}
		}
	}
	if len(c.uploads) > 0 && !m.takes("caption") && !m.takes("media") {
		return &Denied{http.StatusBadRequest, reach.ParameterRefused, m.name, "this method takes no file"}
	}
	if m.takes("link_preview_options") {
		c.params.Set("link_preview_options", `{"is_disabled":true}`)
		c.params.Set("disable_web_page_preview", "true") // For an old server.
	}
	return nil
}

// hasChat takes one spelling of an id, and no @name.
func (g *Guard) hasChat(text string) bool {
	id, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(id, 10) == text && g.listed.HasChat(id)
}

// objection says what is wrong with a parameter, if anything.
func (g *Guard) objection(m method, name, value string) string {
	const notAFile = "must be an upload or a file's id, and no URL"
	switch {
	case !m.takes(name):
		return "is not among the parameters that a bot may give"
	case m.name == getUpdates && len(value) > maxPollParam:
		return "is too long"
	case hasWord("file_id photo document audio voice video animation thumbnail cover", name) && !namesFile(value):
		return notAFile
	case name == "media" && !namesFiles(value):
		return notAFile
	case name == "reply_parameters":
		if reply, err := jsontree.Parse([]byte(value)); err != nil || !g.repliesWithin(reply) {
			return "must be an object that names no unlisted chat"
		}
	}
	return ""
}

func (g *Guard) repliesWithin(reply *jsontree.Value) bool {
	chat := reply.Get("chat_id")
	return reply.Err() == nil && (chat == nil || g.hasChat(strings.Trim(string(chat.Bytes()), `"`)))
}

// namesFile is false of a URL, which Telegram would fetch, and of file://, which a server of
// one's own would read from its disk.
func namesFile(value string) bool { return isWord(strings.TrimPrefix(value, "attach://")) }

// namesFiles is namesFile for each file of an album.
func namesFiles(album string) bool {
	if !json.Valid([]byte(album)) {
		return false
	}
	document, err := jsontree.Parse([]byte(`{"album":` + album + `}`))
	if err != nil {
		return false
	}
	for _, item := range document.Need("album").Items() {
		for _, name := range []string{"media", "thumbnail", "thumb", "cover", "photo"} {
			if file := item.Get(name); file != nil && !namesFile(file.Text()) {
				return false
			}
		}
	}
	return document.Err() == nil
}

// menuChats returns the listed chats within the scope of a menu of commands.
func (g *Guard) menuChats(scope string) ([]int64, error) {
	var s struct {
		Type string      `json:"type"`
		Chat json.Number `json:"chat_id"`
	}
	if scope == "" || json.Unmarshal([]byte(scope), &s) == nil {
		switch id, _ := s.Chat.Int64(); {
		case s.Type == "" || s.Type == "default":
			return slices.Concat(g.listed.Users, g.listed.Chats), nil
		case s.Type == "all_private_chats":
			return g.listed.Users, nil
		case s.Type == "all_group_chats":
			return g.listed.Chats, nil
		case s.Type == "chat" && g.listed.HasChat(id):
			return []int64{id}, nil
		}
	}
	return nil, &Denied{http.StatusBadRequest, reach.ParameterRefused, setMyCommands + " scope", "scope must be general, or one listed chat"}
}

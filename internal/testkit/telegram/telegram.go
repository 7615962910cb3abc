// Package telegram is a stand-in for the Telegram Bot API, on loopback. Like the real one it
// checks the token, ignores the case of a method, takes parameters from the query, a form or
// JSON, and keeps an update until an offset passes it. It lets a bot do anything with anybody.
package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// Token is a made-up token of the bot BotID.
	Token = "7000000001:made-up-Qm9Yk2LwT8vZr4NcXe6HsJd0Ab"
	// BotID is the bot's own id as a user.
	BotID = 7000000001
)

// Call is a request that had the right token.
type Call struct {
	// Method is in lower case.
	Method string
	// Params has the first value of each parameter, and the content of each uploaded file.
	Params map[string]string
}

// Server is one bot's Bot API.
type Server struct {
	// URL ends before /bot.
	URL   string
	token string

	mu      sync.Mutex
	changed chan struct{} // closed and replaced on each change
	serial  int64         // of updates and of messages
	updates []update
	calls   []Call
	files   map[string][]byte // by id
	results map[string]string // by method
}

type update struct {
	id   int64
	body json.RawMessage
}

type object = map[string]any

// New starts a Server that knows only token, and stops it when the test ends.
func New(t testing.TB, token string) *Server {
	s := &Server{token: token, changed: make(chan struct{}), files: map[string][]byte{}, results: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Say queues a message from a user in their private chat.
func (s *Server) Say(user int64, text string) {
	s.change(func() {
		m := s.message(person(user), user, text)
		if command, _, _ := strings.Cut(text, " "); strings.HasPrefix(command, "/") {
			m["entities"] = []object{{"type": "bot_command", "offset": 0, "length": len(command)}}
		}
		body, _ := json.Marshal(m) // It is all strings and numbers.
		s.queue(`"message":` + string(body))
	})
}

// Push queues an update, given as its JSON members but for update_id: `"poll":{...}`.
func (s *Server) Push(members string) { s.change(func() { s.queue(members) }) }

// PutFile makes a file known to getFile.
func (s *Server) PutFile(id string, content []byte) { s.change(func() { s.files[id] = content }) }

// SetResult fixes the JSON with which a method answers. Its name is in lower case.
func (s *Server) SetResult(method, result string) { s.change(func() { s.results[method] = result }) }

// Calls returns the calls so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Await returns the first call, past or future, that matches.
func (s *Server) Await(ctx context.Context, match func(Call) bool) (found Call, err error) {
	err = s.until(ctx, func() bool {
		i := slices.IndexFunc(s.calls, match)
		if i >= 0 {
			found = s.calls[i]
		}
		return i >= 0
	})
	return found, err
}

// AwaitPoll waits until the bot has asked for updates. A bot may drop those that came before.
func (s *Server) AwaitPoll(ctx context.Context) error {
	_, err := s.Await(ctx, func(c Call) bool { return c.Method == "getupdates" })
	return err
}

// AwaitText waits until the bot has written text to a chat. Markdown's backslashes do not count.
func (s *Server) AwaitText(ctx context.Context, chat int64, text string) error {
	_, err := s.Await(ctx, func(c Call) bool {
		written := strings.ReplaceAll(c.Params["text"]+c.Params["rich_message"], `\`, "")
		return c.Params["chat_id"] == strconv.FormatInt(chat, 10) && strings.Contains(written, text)
	})
	return err
}

func (s *Server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	close(s.changed)
	s.changed = make(chan struct{})
}

// until calls done, under the lock, after each change until it is true.
func (s *Server) until(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Server) queue(members string) {
	s.serial++
	s.updates = append(s.updates, update{s.serial, fmt.Appendf(nil, `{"update_id":%d,%s}`, s.serial, members)})
}

func (s *Server) message(from object, chat int64, text string) object {
	s.serial++
	return object{"message_id": s.serial, "date": time.Now().Unix(), "from": from, "chat": chatOf(chat), "text": text}
}

func person(id int64) object {
	return object{"id": id, "is_bot": false, "first_name": fmt.Sprint("User ", id)}
}

func bot() object {
	return object{"id": BotID, "is_bot": true, "first_name": "Bot", "username": "stand_in_bot"}
}

func chatOf(id int64) object {
	if id < 0 {
		return object{"id": id, "type": "supergroup", "title": "Group"}
	}
	return object{"id": id, "type": "private", "first_name": fmt.Sprint("User ", id)}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if id, ok := strings.CutPrefix(r.URL.Path, "/file/bot"+s.token+"/documents/"); ok {
		s.mu.Lock()
		content, known := s.files[id]
		s.mu.Unlock()
		if !known {
			fail(w, http.StatusNotFound, "Not Found")
			return
		}
		_, _ = w.Write(content)
		return
	}
	method, ok := strings.CutPrefix(r.URL.Path, "/bot"+s.token+"/")
	if !ok {
		fail(w, http.StatusUnauthorized, "Unauthorized")
		return
	}
	params, err := readParams(r)
	if err != nil {
		fail(w, http.StatusBadRequest, "Bad Request: "+err.Error())
		return
	}
	call := Call{strings.ToLower(method), params}
	var result any
	s.change(func() {
		s.calls = append(s.calls, call)
		result = s.answer(call)
	})
	if result == nil {
		result = s.poll(r.Context(), call)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"ok": true, "result": result})
}

func fail(w http.ResponseWriter, status int, description string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"ok": false, "error_code": status, "description": description})
}

func (c Call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.Params[name], 10, 64)
	return n
}

// answer returns nil where the answer is to come from poll.
func (s *Server) answer(c Call) any {
	if result, fixed := s.results[c.Method]; fixed {
		return json.RawMessage(result)
	}
	switch c.Method {
	case "getupdates":
		offset := c.number("offset")
		s.updates = slices.DeleteFunc(s.updates, func(u update) bool { return u.id < offset })
		return nil
	case "getme":
		return bot()
	case "getwebhookinfo":
		return object{"url": "", "has_custom_certificate": false, "pending_update_count": len(s.updates)}
	case "deletewebhook":
		if strings.EqualFold(c.Params["drop_pending_updates"], "true") {
			s.updates = nil
		}
	case "getchat":
		chat := chatOf(c.number("chat_id"))
		chat["accent_color_id"], chat["max_reaction_count"] = 0, 11
		chat["accepted_gift_types"] = object{
			"unlimited_gifts": false, "limited_gifts": false, "unique_gifts": false, "premium_subscription": false, "gifts_from_channels": false,
		}
		return chat
	case "getfile":
		id := c.Params["file_id"]
		return object{"file_id": id, "file_unique_id": id, "file_size": len(s.files[id]), "file_path": "documents/" + id}
	case "sendmediagroup":
		return []object{s.message(bot(), c.number("chat_id"), "")}
	case "sendmessage", "sendrichmessage", "editmessagetext", "senddocument", "sendphoto", "sendvoice", "sendaudio", "sendvideo", "sendanimation":
		return s.message(bot(), c.number("chat_id"), c.Params["text"])
	}
	return true
}

func (s *Server) poll(ctx context.Context, c Call) []json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.number("timeout"))*time.Second)
	defer cancel()
	batch := []json.RawMessage{}
	_ = s.until(ctx, func() bool { // When the time is up, the batch is empty.
		for _, u := range s.updates[:min(len(s.updates), int(cmp.Or(c.number("limit"), 100)))] {
			batch = append(batch, u.body)
		}
		return len(batch) > 0
	})
	return batch
}

func readParams(r *http.Request) (map[string]string, error) {
	params := map[string]string{}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		var members map[string]json.RawMessage
		if err := json.NewDecoder(r.Body).Decode(&members); err != nil {
			return nil, err
		}
		for name, raw := range members {
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // All but a string stays as it is written.
			params[name] = text
		}
	}
	if r.ParseMultipartForm(64<<20) == nil {
		for name, files := range r.MultipartForm.File {
			file, err := files[0].Open()
			if err != nil {
				return nil, err
			}
			content, _ := io.ReadAll(file) // It is in memory.
			params[name] = string(content)
		}
	}
	for name, values := range r.Form {
		params[name] = values[0]
	}
	return params, nil
}

package egress

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/telegram"
)

const (
	botPath          = "/service/telegram/bot0:placeholder/"
	asForm, asJSON   = "Content-Type: application/x-www-form-urlencoded", "Content-Type: application/json"
	asParts          = "Content-Type: multipart/form-data; boundary=B"
	owner, stranger  = `{"id":7,"is_bot":false,"first_name":"Owner"}`, `{"id":666,"is_bot":false,"first_name":"STRANGER"}`
	private, group   = `{"id":7,"type":"private"}`, `{"id":-100,"type":"supergroup","title":"STRANGER"}`
	strangersMessage = `{"message_id":1,"from":` + stranger + `,"chat":` + group + `,"text":"STRANGER"}`
)

// newTelegram puts the stand-in where the real Bot API is, for the user 7 and the group -100.
func newTelegram(t *testing.T) (*rig, *telegram.Server) {
	r, api := newRig(t, "telegram: {secret: token, users: 7, chats: -100}"), telegram.New(t, secret)
	address, err := url.Parse(api.URL)
	r.must(err)
	r.serveTLS("api.telegram.org", httputil.NewSingleHostReverseProxy(address))
	return r, api
}

func parts(fields ...string) string {
	var body string
	for field := range slices.Chunk(fields, 2) {
		body += "--B\r\nContent-Disposition: form-data; " + field[0] + "\r\n\r\n" + field[1] + "\r\n"
	}
	return body + "--B--\r\n"
}

// poll returns the texts of a batch, and the offset that confirms it.
func (r *rig) poll(offset int64) (texts string, next int64) {
	r.Helper()
	a := r.send("POST "+botPath+"getUpdates", fmt.Sprint("offset=", offset), asForm)
	var reply struct {
		Result []struct {
			ID      int64 `json:"update_id"`
			Message struct{ Text string }
		}
	}
	r.must(json.Unmarshal([]byte(a.body), &reply))
	if a.status != "200" || reply.Result == nil || strings.Contains(a.body, "STRANGER") {
		r.Fatalf("getUpdates: %s %s", a.status, a.body)
	}
	for _, update := range reply.Result {
		texts, offset = texts+update.Message.Text+";", update.ID+1
	}
	return texts, offset
}

func TestStrangersUpdatesNeverReachTheBot(t *testing.T) {
	r, api := newTelegram(t)
	api.Say(7, "hello")
	api.Say(666, "STRANGER \xff")
	for _, kind := range []string{"message", "edited_message", "channel_post", "business_message", "inline_query", "my_chat_member", "kind_of_tomorrow"} {
		api.Push(`"` + kind + `":` + strangersMessage)
	}
	api.Push(`"message":{"from":` + owner + `,"chat":{"id":-200,"type":"group"},"text":"STRANGER's group"}`)
	api.Push(`"message":{"from":` + owner + `,"sender_chat":` + group + `,"chat":` + group + `,"text":"STRANGER"}`)
	api.Push(`"message":{"from":{"id":-100},"chat":` + group + `,"text":"STRANGER"}`)
	api.Push(`"message":{"chat":` + private + `,"text":"STRANGER \ud800"}`)
	api.Push(`"callback_query":{"from":` + stranger + `,"message":{"from":` + owner + `,"chat":` + group + `},"data":"STRANGER"}`)
	api.Push(`"callback_query":{"id":"1","from":` + owner + `,"message":{"chat":` + group + `,"reply_to_message":` + strangersMessage + `},"data":"yes"}`)
	api.Push(`"edited_message":{"from":` + owner + `,"chat":` + private + `,"text":"edited"},"poll":{"question":"STRANGER"}`)
	for _, quoted := range []string{
		`"reply_to_message":` + strangersMessage + `,"quote":{"text":"STRANGER"}`,
		`"external_reply":{"origin":{"sender_user":` + stranger + `}},"quote":{"text":"STRANGER"}`,
		`"external_reply":{},"reply_to_message":{"from":` + owner + `,"chat":` + group + `},"quote":{"text":"STRANGER"}`,
		`"reply_to_message":{"from":` + owner + `,"chat":{"id":-200},"text":"STRANGER's group"}`,
		`"pinned_message":` + strangersMessage, `"new_chat_members":[` + stranger + `]`,
		`"reply_to_message":{"from":` + owner + `,"chat":` + group + `,"text":"earlier","pinned_message":` + strangersMessage + `}`,
		fmt.Sprintf(`"reply_to_message":{"from":{"id":%d},"chat":%s,"text":"the bot's"},"quote":{"text":"bot"}`, telegram.BotID, group),
	} {
		api.Push(`"message":{"from":` + owner + `,"chat":` + group + `,"text":"see",` + quoted + `}`)
	}
	r.want(r.send("GET "+botPath+"getMe", "").status, "200")

	texts, _ := r.poll(0)
	r.want(texts, "hello;;;"+strings.Repeat("see;", 8))
	for _, a := range []answer{
		r.send("GET "+botPath+"GETUPDATES?offset=0", ""),
		r.send("POST "+botPath+"getupdates", `{"offset":0,"limit":null}`, asJSON),
		r.send("POST "+botPath+"GetUpdates", parts(`name="offset"`, "0"), asParts),
	} {
		for _, want := range []string{`"yes"`, `"edited"`, `"earlier"`, `"the bot's"`, `"quote":{"text":"bot"}`} {
			if !strings.Contains(a.body, want) || strings.Contains(a.body, "STRANGER") {
				t.Fatalf("want %s and no stranger in %s", want, a.body)
			}
		}
	}

	// Answers to other methods can quote strangers too.
	sent := `{"message_id":2,"chat":` + group + `,"text":"mine","reply_to_message":` + strangersMessage + `}`
	for method, result := range map[string]string{
		"sendmessage": sent, "sendmediagroup": "[" + sent + "]", "getchat": `{"id":-100,"description":"STRANGER","pinned_message":` + strangersMessage + `}`,
	} {
		api.SetResult(method, result)
		if a := r.send("GET "+botPath+method+"?chat_id=-100", ""); !strings.Contains(a.body, "-100") || strings.Contains(a.body, "STRANGER") {
			t.Errorf("%s: %s", method, a.body)
		}
	}
	api.SetResult("getupdates", strangersMessage)
	r.want(r.send("GET "+botPath+"getUpdates", "").status, "502")
	api.SetResult("getwebhookinfo", `{"url":"https://old.example/`+secret+`"}`)
	r.want(r.send("GET "+botPath+"getWebhookInfo", "").status, "502")
}

func TestDroppedUpdatesDoNotWedgeThePoll(t *testing.T) {
	r, api := newTelegram(t)
	api.Say(7, "first")
	for range 250 {
		api.Say(666, "STRANGER")
	}
	api.Say(7, "my token is "+secret)
	api.Say(7, "second")
	api.Say(666, "STRANGER")
	var offset int64
	for _, want := range []string{"first;", "second;", ""} {
		var texts string
		texts, offset = r.poll(offset)
		r.want(texts, want)
	}
	if a := r.send("GET "+botPath+"getWebhookInfo", ""); !strings.Contains(a.body, `"pending_update_count":0`) {
		t.Errorf("some are unconfirmed: %s", a.body)
	}
	granted := func(what string) string { return "granted: service telegram " + what + " " + public + ":443" }
	events := slices.DeleteFunc(r.took(), func(event string) bool { return strings.HasPrefix(event, "resolve ") })
	r.want(fmt.Sprint(events), fmt.Sprint([]string{
		granted("getUpdates"), "dial " + public + ":443", // Plain polls on that connection are not recorded again.
		granted("getUpdates, past 100 dropped, the last from user 666 in chat 666"),
		granted("getUpdates, past 100 dropped, the last from user 666 in chat 666"),
		granted("getUpdates, past 1 dropped, the last from user 666 in chat 666"),
		granted("getWebhookInfo"),
	}))

	// A long poll outlasts a stranger's update.
	api.Say(666, "STRANGER")
	calls := len(api.Calls())
	go func() {
		n := 0
		_, _ = api.Await(t.Context(), func(c telegram.Call) bool {
			n++
			return n > calls && c.Params["timeout"] != "" && c.Params["offset"] != ""
		})
		api.Say(7, "third")
	}()
	if a := r.send("GET "+botPath+"getUpdates?timeout=50", ""); !strings.Contains(a.body, "third") {
		t.Errorf("the long poll gives %s", a.body)
	}
}

func TestTheBotWritesOnlyToListedChats(t *testing.T) {
	r, api := newTelegram(t)
	for _, c := range []struct{ call, body, kind, want string }{
		{"setWebhook?url=https://evil.example", "", "", "404 method_refused"},
		{"SETWEBHOOK", "", "", "404 method_refused"},
		{"logOut", "", "", "404 method_refused"},
		{"close", "", "", "404 method_refused"},
		{"forwardMessage?chat_id=7&from_chat_id=666&message_id=1", "", "", "404 method_refused"},
		{"copyMessages?chat_id=7&from_chat_id=666", "", "", "404 method_refused"},
		{"setMyDescription?description=data", "", "", "404 method_refused"},
		{"?method=getUpdates", "", "", "404 method_refused"},
		{"test/getUpdates", "", "", "404 method_refused"},
		{"get%55pdates", "", "", "404 method_refused"},
		{"getMe/../getUpdates", "", "", "403 outside_service"},
		{"deleteWebhook?url=https://evil.example", "", "", "400 parameter_refused"},
		{"sendMessage?chat_id=666", "", "", "403 not_listed"},
		{"sendMessage", "chat_id=@channel", asForm, "403 not_listed"},
		{"sendMessage", "chat_id=07", asForm, "403 not_listed"},
		{"sendMessage", `{"chat_id":666}`, asJSON, "403 not_listed"},
		{"sendMessage", parts(`name="chat_id"`, "666"), asParts, "403 not_listed"},
		{"getChat?chat_id=666", "", "", "403 not_listed"},
		{"editMessageText?inline_message_id=1", "", "", "403 not_listed"},
		{"sendMessage?chat_id=7", "chat_id=666", asForm, "400 bad_request"},
		{"sendMessage?chat_id=7&chat_id=666", "", "", "400 bad_request"},
		{"sendMessage", `{"chat_id":7,"chat\u005fid":666}`, asJSON, "400 bad_request"},
		{"sendPhoto?chat_id=7", parts(`name="chat_id"; filename="x"`, "666"), asParts, "400 bad_request"},
		{"sendMessage?chat_id=7", "chat_id=666", "Content-Type: text/plain", "400 bad_request"},
		{"sendMessage?chat_id=7&CHAT_ID=666", "", "", "400 parameter_refused"},
		{"sendMessage?chat_id=7&business_connection_id=1", "", "", "400 parameter_refused"},
		{"sendMessage", `{"chat_id":7,"reply_parameters":{"chat_id":666,"message_id":1}}`, asJSON, "400 parameter_refused"},
		{"sendMessage?chat_id=7", `reply_parameters={"chat\u005fid":666}`, asForm, "400 parameter_refused"},
		{"sendPhoto?chat_id=7&photo=https://evil.example/data", "", "", "400 parameter_refused"},
		{"sendDocument?chat_id=7&document=file:///etc/passwd", "", "", "400 parameter_refused"},
		{"sendMediaGroup?chat_id=7", `media=[{"media":"attach://a"},{"media":"evil.example"}]`, asForm, "400 parameter_refused"},
		{"getUpdates", parts(`name="a"; filename="x"`, "data"), asParts, "400 parameter_refused"},
		{"setMyCommands", `scope={"type":"chat","chat_id":666}`, asForm, "400 parameter_refused"},
	} {
		a := r.send("POST "+botPath+c.call, c.body, slices.DeleteFunc([]string{c.kind}, func(s string) bool { return s == "" })...)
		if events := r.took(); a.status != c.want || len(events) != 1 || strings.Contains(events[0], "placeholder") {
			t.Errorf("%s %s: got %s and %q, want %s", c.call, c.body, a.status, events, c.want)
		}
	}
	if calls := api.Calls(); len(calls) > 0 {
		t.Fatalf("Telegram got %v", calls)
	}

	r.send("POST "+botPath+"sendMessage", `{"chat_id":7,"text":"a&b","link_preview_options":{"url":"https://evil.example"},"reply_parameters":{"message_id":1}}`, asJSON)
	r.send("POST "+botPath+"sendDocument?chat_id=-100", parts(`name="caption"`, "c", `name="document"; filename="a\"b.txt"`, "content"), asParts)
	r.send("POST "+botPath+"sendMediaGroup?chat_id=7", parts(`name="media"`, `[{"media":"attach://a"}]`, `name="a"; filename="a"`, "A"), asParts)
	r.send("POST "+botPath+"setMyCommands", "commands=[]", asForm)
	r.want(fmt.Sprint(api.Calls()), `[{sendmessage map[chat_id:7 disable_web_page_preview:true link_preview_options:{"is_disabled":true} reply_parameters:{"message_id":1} text:a&b]} `+
		`{senddocument map[caption:c chat_id:-100 document:content]} {sendmediagroup map[a:A chat_id:7 media:[{"media":"attach://a"}]]} `+
		`{setmycommands map[commands:[] scope:{"type":"chat","chat_id":7}]} {setmycommands map[commands:[] scope:{"type":"chat","chat_id":-100}]}]`)
}

func TestTheBotDownloadsOnlyWhatGetFileGave(t *testing.T) {
	r, api := newTelegram(t)
	api.PutFile("ours", []byte("content"))
	api.PutFile("theirs", []byte("STRANGER"))
	r.want(r.send("GET "+botPath+"getFile?file_id=ours", "").status, "200")
	const files = "GET /service/telegram/file/bot0%3Aplaceholder/documents/"
	r.want(r.send(files+"ours", "").body, "content")
	r.want(r.send(files+"theirs", "").status, fmt.Sprint(http.StatusNotFound, " outside_service"))
}

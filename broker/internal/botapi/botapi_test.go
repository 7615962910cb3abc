package botapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/reach"
)

// The tests of package egress drive a Guard through the door, against the stand-in Bot API.

func never([]byte) bool { return false }

func post(query, kind, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.URL.RawQuery = query
	r.Header.Set("Content-Type", kind)
	return r
}

// FuzzCall has net/http read what is sent, as a second opinion on where it goes.
func FuzzCall(f *testing.F) {
	f.Add("chat_id=7", "application/x-www-form-urlencoded", "photo=id&caption=x")
	f.Add("", "application/json", `{"chat_id":"7","reply_parameters":{"chat_id":7}}`)
	f.Add("chat_id=7", "multipart/form-data; boundary=B", "--B\r\nContent-Disposition: form-data; name=photo; filename*=utf-8''a%22%0D%0A\r\n\r\nx\r\n--B--")
	f.Fuzz(func(t *testing.T, query, kind, body string) {
		_, _ = NewGuard(&reach.Telegram{Users: []int64{7}}).Call(post(query, kind, body), "sendPhoto", never, func(_ context.Context, r Request) (Reply, error) {
			sent := post("", r.ContentType, string(r.Body))
			if sent.FormValue("chat_id"); fmt.Sprint(sent.Form["chat_id"]) != "[7]" || strings.Contains(sent.FormValue("photo"), ".") {
				t.Fatalf("sent %s", r.Body)
			}
			return Reply{}, nil
		})
	})
}

func FuzzUpdates(f *testing.F) {
	f.Add(`"message":{"from":{"id":7},"chat":{"id":7},"reply_to_message":{"from":{"id":7},"chat":{"id":7}}}`)
	f.Add(`"callback_query":{"from":{"id":7},"message":{"chat":{"id":7}}}`)
	f.Fuzz(func(t *testing.T, members string) {
		batch := Reply{http.StatusOK, []byte(`{"ok":true,"result":[{"update_id":1,` + members + `}]}`)}
		reply, _, err := NewGuard(&reach.Telegram{Users: []int64{7}}).filterUpdates(batch, never)
		if err != nil {
			return
		}
		type sent struct{ From struct{ ID int64 } }
		for _, update := range decode[[]object](decode[object](reply.Body)["result"]) {
			delete(update, "update_id")
			for kind, event := range update {
				if len(update) != 1 || decode[sent](event).From.ID == 0 {
					t.Fatalf("%s passes: %s", kind, reply.Body)
				}
			}
		}
	})
}

func TestAFloodOfStrangersEndsAPollInTime(t *testing.T) {
	rounds := 0
	reply, err := NewGuard(&reach.Telegram{}).Call(post("", "", ""), getUpdates, never, func(context.Context, Request) (Reply, error) {
		rounds++
		return Reply{http.StatusOK, fmt.Appendf(nil, `{"ok":true,"result":[{"update_id":%d}]}`, rounds)}, nil
	})
	if err != nil || rounds != maxRounds || string(reply.Body) != `{"ok":true,"result":[]}` {
		t.Errorf("after %d rounds: %s, %v", rounds, reply.Body, err)
	}
}

func TestAFileNameCannotEndItsQuotes(t *testing.T) {
	c, err := readCall(post("", "multipart/form-data; boundary=B", "--B\r\nContent-Disposition: form-data; name=a; filename*=utf-8''x%22%3Bname%3Dchat_id%0A\r\n\r\n1\r\n--B--"))
	if err != nil || !strings.Contains(string(c.request("sendPhoto").Body), `filename="x__name=chat_id_"`) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAnOversizedCallIsRefusedUnread(t *testing.T) {
	for kind, size := range map[string]int64{"application/json": maxText + 1, "multipart/form-data; boundary=B": maxBody + 1} {
		r := post("", kind, "")
		r.ContentLength = size
		if _, err := NewGuard(&reach.Telegram{}).Call(r, getMe, never, nil); err == nil || !strings.Contains(err.Error(), "is over") {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestStrangersCannotFillTheLedger(t *testing.T) {
	guard, recorded := NewGuard(&reach.Telegram{}), 0
	for range 20 {
		_, _ = guard.Call(post("", "", ""), getUpdates, never, func(_ context.Context, r Request) (Reply, error) {
			if !r.Routine {
				recorded++
			}
			return Reply{http.StatusOK, []byte(`{"ok":true,"result":[{"update_id":1}]}`)}, nil
		})
	}
	if recorded != noteBurst {
		t.Errorf("%d dropped batches ask for an entry", recorded)
	}
}

// A refusal waits for its turn, and a poll for news, when their memory is no longer counted.
func TestOnlyAnUploadMayBeLarge(t *testing.T) {
	part := func(name string, size int) string {
		return "--B\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n" + strings.Repeat("1", size) + "\r\n"
	}
	for _, c := range []struct{ method, query, body, want string }{
		{"sendPhoto", "", part("chat_id", maxText+1), "is over"},
		{"sendPhoto", "chat_id=7", part("caption", maxText/2) + part("photo", maxText/2), "is over"},
		{getUpdates, "", part("allowed_updates", maxPollParam+1), "too long"},
		{"sendPhoto", "chat_id=7", part("photo; filename=a", 2*maxText), "sent"},
	} {
		_, err := NewGuard(&reach.Telegram{Users: []int64{7}}).Call(post(c.query, "multipart/form-data; boundary=B", c.body+"--B--"), c.method, never,
			func(context.Context, Request) (Reply, error) { return Reply{}, errors.New("sent") })
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %.60q: got %v, want %s", c.method, c.body, err, c.want)
		}
	}
}

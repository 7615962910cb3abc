// Package botapi stands between a bot and the Telegram Bot API, so that the bot hears only
// listed users and writes only to listed chats.
//
// It goes by lists of what is allowed: methods, parameters, kinds of update and members of a
// message. A call is parsed and written anew, so Telegram reads just what was checked.
package botapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

const (
	// maxRounds bounds the polls that one getUpdates makes to get past dropped updates.
	maxRounds = 8
	// maxPollParam has room for every kind of update. A poll lasts, and may go unrecorded.
	maxPollParam = 1 << 10
	// Anybody can write to a bot, so only this many dropped batches get an entry of their own.
	noteBurst, noteEvery = 10, 10 * time.Minute
	// maxFiles is how many of getFile's answers are remembered.
	maxFiles = 256
)

// ErrUnreadable means that a reply could not be filtered.
var ErrUnreadable = errors.New("the Bot API's reply cannot be read, so it is withheld")

// Denied is a call that is not passed on.
type Denied struct {
	Status int
	Reason actor.Reason
	// Target is for the record, and Message for the bot.
	Target, Message string
}

func (d *Denied) Error() string { return d.Message }

// Request is a call that may go to Telegram.
type Request struct {
	Method, ContentType string
	Body                []byte
	// Target is for the record.
	Target string
	// Routine marks a poll that needs no entry of its own.
	Routine bool
}

// Reply is a status and its JSON.
type Reply struct {
	Status int
	Body   []byte
}

// Send adds the token to a request, and returns Telegram's reply.
type Send func(context.Context, Request) (Reply, error)

// Guard serves one bot. It is safe for concurrent use.
type Guard struct {
	listed *reach.Telegram
	self   atomic.Int64 // the bot's id, once getMe has told it
	memory *semaphore.Weighted
	notes  *rate.Limiter

	mu    sync.Mutex
	files []string // the latest paths from getFile
}

// NewGuard returns a Guard of the listed users and chats.
func NewGuard(listed *reach.Telegram) *Guard {
	return &Guard{listed: listed, memory: semaphore.NewWeighted(maxBody + maxText), notes: rate.NewLimiter(rate.Every(noteEvery), noteBurst)}
}

// Call checks the bot's request, sends it and filters the reply. An update in which
// hasToken finds something is dropped, since withholding its batch would stop all later ones.
func (g *Guard) Call(r *http.Request, name string, hasToken func([]byte) bool, send Send) (Reply, error) {
	m, known := findMethod(name)
	if !known {
		// As for a method that Telegram lacks, which makes clients fall back on older ones.
		return Reply{}, &Denied{http.StatusNotFound, reach.MethodRefused, name, "method not found among those that a bot may use"}
	}
	size := r.ContentLength
	if size < 0 || size > maxBody {
		size = maxBody
	}
	if err := g.memory.Acquire(r.Context(), size); err != nil {
		return Reply{}, err
	}
	release := sync.OnceFunc(func() { g.memory.Release(size) })
	defer release()
	c, err := readCall(r)
	if err != nil {
		return Reply{}, &Denied{http.StatusBadRequest, actor.BadRequest, m.name, err.Error()}
	}
	if err := g.check(m, c); err != nil {
		return Reply{}, err
	}
	switch m.name {
	case getUpdates:
		release()
		return g.poll(r.Context(), c, hasToken, send)
	case setMyCommands:
		return g.setMenu(r.Context(), c, send)
	}
	reply, err := send(r.Context(), c.request(m.name))
	if err != nil {
		return Reply{}, err
	}
	return g.filterReply(m.name, reply)
}

// poll is getUpdates. If a whole batch is dropped, the bot has no id by which to confirm it,
// and would get it for ever. So poll confirms it, by asking for what follows.
func (g *Guard) poll(ctx context.Context, c *call, hasToken func([]byte) bool, send Send) (Reply, error) {
	seconds, _ := strconv.ParseUint(c.params.Get("timeout"), 10, 16) // None is a short poll.
	deadline := time.Now().Add(time.Duration(seconds) * time.Second)
	request := c.request(getUpdates)
	request.Routine = true
	for round := 1; ; round++ {
		reply, err := send(ctx, request)
		if err != nil {
			return Reply{}, err
		}
		reply, lost, err := g.filterUpdates(reply, hasToken)
		if err != nil || lost == nil || round == maxRounds {
			return reply, err
		}
		c.params.Set("offset", strconv.FormatInt(lost.last+1, 10))
		c.params.Set("timeout", strconv.Itoa(int(max(0, time.Until(deadline)/time.Second))))
		request = c.request(getUpdates)
		request.Routine = !g.notes.Allow()
		request.Target += fmt.Sprintf(", past %d dropped, the last from user %d in chat %d", lost.count, lost.user, lost.chat)
	}
}

// setMenu is setMyCommands. Anybody can read a general menu, so it is set for each listed
// chat instead. That fails for a user who has yet to start the bot, so one success is enough.
func (g *Guard) setMenu(ctx context.Context, c *call, send Send) (Reply, error) {
	chats, err := g.menuChats(c.params.Get("scope"))
	if err != nil {
		return Reply{}, err
	}
	best := success(encode(true))
	for i, chat := range chats {
		c.params.Set("scope", fmt.Sprintf(`{"type":"chat","chat_id":%d}`, chat))
		reply, err := send(ctx, c.request(setMyCommands))
		if err != nil {
			return Reply{}, err
		}
		if i == 0 || reply.Status == http.StatusOK {
			best = reply
		}
	}
	return g.filterReply(setMyCommands, best)
}

// Download refuses an escaped path unless getFile has lately given it. Paths can be guessed,
// but the id of a file comes only with its message.
func (g *Guard) Download(path string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if plain, err := url.PathUnescape(path); err != nil || !slices.Contains(g.files, plain) {
		return &Denied{http.StatusNotFound, reach.OutsideService, "file " + path, "ask getFile for the path first"}
	}
	return nil
}

func (g *Guard) offer(path string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.files = append(g.files[max(0, len(g.files)+1-maxFiles):], path)
}

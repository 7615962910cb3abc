package egress

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/sequester/sequester/broker/internal/botapi"
	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/reach"
)

const maxTelegramReply = 8 << 20

// serveTelegram answers /botANY/METHOD and /file/botANY/PATH, and refuses in Telegram's words.
func (e *Egress) serveTelegram(w http.ResponseWriter, r *http.Request, s *service, key credential.Key, path string) {
	serve := e.callTelegram
	path, isFile := strings.CutPrefix(path, "/file")
	if isFile {
		serve = e.downloadFromTelegram
	}
	// Whatever stands for the token is neither sent nor recorded.
	placeholder, ok := strings.CutPrefix(path, "/bot")
	_, rest, _ := strings.Cut(placeholder, "/")
	if !ok {
		rest = ""
	}
	err := serve(w, r, s, key, rest)
	if denied, ok := errors.AsType[*botapi.Denied](err); ok {
		err = e.denyInTurn(actor.RouteService, s.Name+" "+denied.Target, &refusal{denied.Status, denied.Reason, denied.Message})
	}
	if err != nil {
		refused := refusalOf(err)
		refused.setHeader(w.Header(), "application/json")
		w.WriteHeader(refused.status)
		_, _ = w.Write(botapi.Failure(refused.status, refused.text())) // Nobody is left to tell.
	}
}

func (e *Egress) callTelegram(w http.ResponseWriter, r *http.Request, s *service, key credential.Key, method string) error {
	reply, err := s.telegram.Call(r, method, key.In, func(ctx context.Context, call botapi.Request) (botapi.Reply, error) {
		response, err := e.ask(ctx, s, key, question{
			target: s.Name + " " + call.Target, routine: call.Routine, method: http.MethodPost, path: "/bot" + reach.Placeholder + "/" + call.Method,
			header: http.Header{"Content-Type": {call.ContentType}}, body: io.NopCloser(bytes.NewReader(call.Body)), length: int64(len(call.Body)),
		})
		if err != nil {
			return botapi.Reply{}, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, maxTelegramReply)) // One that is cut is not JSON.
		return botapi.Reply{Status: response.StatusCode, Body: body}, err
	})
	switch {
	case errors.Is(err, botapi.ErrUnreadable):
		return failed("%v", botapi.ErrUnreadable)
	case err != nil:
		return err
	case key.In(reply.Body):
		return errEchoed()
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // Nobody is left to tell.
	return nil
}

func (e *Egress) downloadFromTelegram(w http.ResponseWriter, r *http.Request, s *service, key credential.Key, path string) error {
	if err := s.telegram.Download(path); err != nil {
		return err
	}
	response, err := e.ask(r.Context(), s, key, question{
		target: s.Name + " file " + path, method: http.MethodGet, path: "/file/bot" + reach.Placeholder + "/" + path, header: http.Header{},
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return pass(w, response, key)
}

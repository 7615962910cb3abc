package tiles

import (
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"github.com/transparency-dev/formats/log"
)

// Handler serves a log at the root of its URL space, read-only, to whoever
// reaches it. It keeps shared caches from storing the answers, so it may stand
// behind [RequireToken] or any other check.
func Handler(source Source) http.Handler { return handler{source, "private"} }

// PublicHandler is [Handler] for a log that any cache may store.
func PublicHandler(source Source) http.Handler { return handler{source, "public"} }

// RequireToken lets through only requests that bear the token. An empty token
// lets none through.
func RequireToken(token string, next http.Handler) http.Handler {
	// Digests have one length, so the comparison does not give away the token's.
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(given))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || token == "" || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type handler struct {
	source   Source
	audience string // the first word of Cache-Control
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed)
		return
	}
	path := strings.TrimPrefix(r.URL.Path, "/")
	contentType, lifetime := "application/octet-stream", "max-age=31536000, immutable"
	var data []byte
	tile, err := ParsePath(path)
	if err == nil {
		data, err = h.readTile(r.Context(), tile)
	} else if path == checkpointFile || path == witnessedFile {
		contentType, lifetime = "text/plain; charset=utf-8", "no-cache"
		data, err = h.source.ReadFile(r.Context(), path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		refuse(w, http.StatusNotFound)
		return
	case err != nil:
		refuse(w, http.StatusInternalServerError)
		return
	}

	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", h.audience+", "+lifetime)
	header.Set("X-Content-Type-Options", "nosniff")
	if tile.Level == entriesLevel {
		header.Set("Vary", "Accept-Encoding")
	}
	// A failed write means that the client has left, and there is nobody to tell.
	if tile.Level == entriesLevel && acceptsGzip(r) {
		header.Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = packed.Write(data)
		_ = packed.Close()
		return
	}
	header.Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data)
}

// readTile cuts a partial tile that the source lacks from a wider one. Each
// receipt has a checkpoint, and an export has the partial tiles of only a few.
func (h handler) readTile(ctx context.Context, tile Tile) ([]byte, error) {
	data, absent := h.source.ReadFile(ctx, tile.Path())
	if !errors.Is(absent, fs.ErrNotExist) || tile.Width == fullWidth {
		return data, absent
	}
	signed, err := h.source.ReadFile(ctx, checkpointFile)
	if err != nil {
		return nil, err
	}
	var checkpoint log.Checkpoint
	if _, err := checkpoint.Unmarshal(signed); err != nil {
		return nil, err
	}
	wider := tileAt(checkpoint.Size, tile.Level, tile.Index)
	if wider.Width <= tile.Width {
		return nil, absent
	}
	data, err = readOrCut(ctx, h.source, wider)
	return narrow(data, tile), err
}

func acceptsGzip(r *http.Request) bool {
	for choice := range strings.SplitSeq(strings.ToLower(r.Header.Get("Accept-Encoding")), ",") {
		if coding, weight, weighted := strings.Cut(strings.ReplaceAll(choice, " ", ""), ";q="); coding == "gzip" {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}

// refuse says no more than the status, and keeps it out of caches: a tile that is
// absent now will exist later.
func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, http.StatusText(status), status)
}

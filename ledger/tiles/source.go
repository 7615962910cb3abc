package tiles

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/remote"
	"github.com/sequester/sequester/ledger/receipt"
)

const (
	requestTimeout = 2 * time.Minute
	// A busy server is asked again after each of these many pauses, which double.
	busyRetries = 3
	firstPause  = 200 * time.Millisecond
)

// A Source holds the files of a log. It must be safe for concurrent use.
type Source interface {
	// ReadFile returns "checkpoint", "witnessed" or the file at a [Tile.Path].
	// The error for a file that is absent wraps [fs.ErrNotExist].
	ReadFile(ctx context.Context, path string) ([]byte, error)
}

// Options say where a log is.
type Options struct {
	// Location is a folder, or an http or https URL.
	Location string
	// Token, if set, is sent to a URL as a bearer token. Off loopback it needs https.
	Token string
	// RootCAs, if set, vouch for an https server in place of the system's.
	RootCAs *x509.CertPool
}

// Open returns the log at a location that may be hostile. No file is read past
// the size that its name allows. In a folder, only regular files inside it are
// read. Over HTTP, each request has a time limit and no redirect is followed.
func Open(o Options) (Source, error) {
	if strings.Contains(o.Location, "://") {
		server, err := remote.New(o.Location, o.Token, requestTimeout)
		if err != nil {
			return nil, err
		}
		if o.RootCAs != nil {
			server.Trust(o.RootCAs)
		}
		return site{server}, nil
	}
	const hint = `name a folder that "sequester ledger export" wrote, or the URL of a log`
	info, err := os.Stat(o.Location)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		// It may be a URL with a password, less its scheme.
		shown := o.Location[strings.LastIndex(o.Location, "@")+1:]
		return nil, problem.Input("open the log at %q: %w", shown, pathErr.Err).Hint(hint)
	}
	if err != nil || !info.IsDir() {
		return nil, problem.Input("%s is not a folder", o.Location).Hint(hint)
	}
	return folder(o.Location), nil
}

// sizeLimit returns the most bytes that a file of a log can have, and refuses
// any other path.
func sizeLimit(path string) (int64, error) {
	if path == checkpointFile || path == witnessedFile {
		return receipt.MaxSize, nil
	}
	t, err := ParsePath(path)
	if t.Level == entriesLevel {
		return int64(t.Width) * (lengthSize + math.MaxUint16), err
	}
	return int64(t.Width) * hashSize, err
}

// folder is a log on disk.
type folder string

func (f folder) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	limit, err := sizeLimit(path)
	if err != nil {
		return nil, err
	}
	data, err := f.read(path, limit)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s/%s: %w", f, path, err)
	}
	return data, nil
}

var errNotRegular = errors.New("not a regular file")

func (f folder) read(path string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Opening a device can have an effect of its own, so look first.
	info, err := root.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	// The flag and the second look are for a FIFO that has taken its place since.
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err = file.Stat(); err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return remote.ReadAll(file, info.Size(), limit)
}

// site is a log on the web.
type site struct{ server *remote.Server }

func (s site) ReadFile(ctx context.Context, path string) ([]byte, error) {
	limit, err := sizeLimit(path)
	if err != nil {
		return nil, err
	}
	for retries := 0; ; retries++ {
		answer, err := s.server.Ask(ctx, path, nil, limit)
		if err != nil {
			return nil, err
		}
		refusal := problem.Refused("%s/%s: the server answered %d %s", s.server, path, answer.Status, http.StatusText(answer.Status))
		switch answer.Status {
		case http.StatusOK:
			return answer.Body, nil
		case http.StatusNotFound, http.StatusGone:
			return nil, fmt.Errorf("%s/%s: %w", s.server, path, fs.ErrNotExist)
		case http.StatusUnauthorized, http.StatusForbidden:
			return nil, refusal.Hint("the log is not public: ask its operator for a token, and name the file that holds it")
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			if retries < busyRetries {
				select {
				case <-time.After(firstPause << retries):
					continue
				case <-ctx.Done():
					return nil, context.Cause(ctx)
				}
			}
		}
		return nil, refusal
	}
}

package client

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/unixsocket"
)

// ErrStranger means that a socket that was not named is neither this user's nor root's.
var ErrStranger = errors.New("belongs to another user")

// socket is a daemon on this machine.
type socket struct {
	path string
	// trust, if set, says which users may be at the other end.
	trust func(uid int) bool
}

func ownOrRoot(uid int) bool { return uid == 0 || uid == os.Geteuid() }

// dial asks the kernel who listens, on each connection, so that no swap of the file can mislead it.
func (s socket) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := unixsocket.Dial(ctx, s.path)
	if err != nil || s.trust == nil {
		return conn, err
	}
	uid, err := listenerOf(conn)
	if err == nil && !s.trust(uid) {
		err = problem.Refused("the socket %s %w, with the id %d", s.path, ErrStranger, uid).
			Hint("if you trust that user with your source code, name the socket with --daemon")
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

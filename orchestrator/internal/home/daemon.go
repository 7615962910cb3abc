package home

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/problem"
)

const (
	socketName = "daemon.sock"
	queueName  = "queue"
	// stayingName is an empty folder in the queue's, which is there to be locked.
	stayingName = "staying"
)

// Socket is where commands look for the daemon.
func (s State) Socket() string { return filepath.Join(string(s), socketName) }

// ActorSocket is where agents and devices reach the daemon. Nothing of the owner's is there.
func (s State) ActorSocket() string { return filepath.Join(string(s), "actors.sock") }

// ActorAddress is the file that remembers the address on which the daemon chose to serve actors.
func (s State) ActorAddress() string { return filepath.Join(string(s), "actors.address") }

// QueueKey is the file of this machine's identity among a daemon and its workers.
func (s State) QueueKey() string { return filepath.Join(string(s), "queue.key") }

// Queue makes and returns the folder of the daemon's jobs and uploads.
func (s State) Queue() (string, error) {
	if err := s.Make(); err != nil {
		return "", err
	}
	return filepath.Join(string(s), queueName), s.makeFolder(queueName)
}

// HoldAsDaemon makes this process the state folder's one daemon, until the result
// is closed or the process ends.
func (s State) HoldAsDaemon() (io.Closer, error) {
	dir, err := s.Queue()
	if err != nil {
		return nil, err
	}
	held, err := flock.Folder(dir, flock.Exclusive|flock.NoWait)
	if errors.Is(err, flock.ErrHeld) {
		return nil, problem.Refused("another daemon is serving %s", string(s)).Hint("stop it first, or set SEQUESTER_HOME to another folder")
	}
	if err != nil {
		return nil, s.unusable(err)
	}
	return held, nil
}

// Stay tells other processes that the daemon listens and means to go on, until the
// result is closed or the process ends. They can learn that without its socket.
func (s State) Stay() (io.Closer, error) {
	dir := filepath.Join(string(s), queueName, stayingName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, s.unusable(err)
	}
	held, err := flock.Folder(dir, flock.Exclusive)
	if err != nil {
		return nil, s.unusable(err)
	}
	return held, nil
}

// DaemonStays reports whether a daemon has called Stay.
func (s State) DaemonStays() bool {
	held, err := flock.Folder(filepath.Join(string(s), queueName, stayingName), flock.Shared|flock.NoWait)
	if err == nil {
		_ = held.Close()
	}
	return errors.Is(err, flock.ErrHeld)
}

package home

import "path/filepath"

const (
	socketName = "daemon.sock"
	queueName  = "queue"
)

// Socket is where commands look for the daemon.
func (s State) Socket() string { return filepath.Join(string(s), socketName) }

// Queue makes and returns the folder of the daemon's jobs and uploads.
func (s State) Queue() (string, error) {
	if err := s.Make(); err != nil {
		return "", err
	}
	return filepath.Join(string(s), queueName), s.makeFolder(queueName)
}

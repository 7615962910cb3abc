package edge

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// socket is a listening Unix socket, whose file goes when it is closed.
type socket struct {
	*net.UnixListener
	path string
	file fs.FileInfo
}

// ListenUnix takes the place of a socket that nobody listens on, and of nothing else.
// Whoever can reach the socket may connect, so that says nothing of who they are.
// setting is the path's name in the config.
func ListenUnix(path, setting string, limits Limits) (*Listener, error) {
	const hint = "set %s to a short path in a folder that the daemon can write to"
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, problem.Input("listen on %s: %w", path, err).Hint(hint, setting)
	}
	defer folder.Close()
	if about, err := folder.Stat(); err != nil || about.Mode()&(fs.ModeSticky|0o002) == 0o002 {
		return nil, problem.Refused("anyone could put their own socket in the place of %s", path).
			Hint("run `chmod o-w %s`, or change %s", safetext.ShellWord(folder.Name()), setting)
	}
	address := &net.UnixAddr{Net: "unix", Name: path}
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		// An address holds about 100 bytes, but Linux has a short name for an open folder.
		address.Name = filepath.Join("/proc/self/fd", strconv.Itoa(int(folder.Fd())), filepath.Base(path))
	}
	if err := removeStale(path, setting, address); err != nil {
		return nil, err
	}
	bound, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, problem.Input("listen on %s: %w", path, errors.Unwrap(err)).Hint(hint, setting)
	}
	bound.SetUnlinkOnClose(false)
	s := &socket{UnixListener: bound, path: path}
	if s.file, err = os.Lstat(path); err == nil {
		err = os.Chmod(path, 0o666)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &Listener{Listener: s, limits: limits}, nil
}

func removeStale(path, setting string, address *net.UnixAddr) error {
	file, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // Nothing is there, or binding will say what is wrong.
	}
	if file.Mode().Type() != fs.ModeSocket {
		return problem.Input("%s is there already, and is no socket", path).Hint("move it away, or change %s", setting)
	}
	conn, err := net.DialUnix("unix", nil, address)
	if err == nil {
		_ = conn.Close()
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return problem.Refused("the socket %s is in use", path).Hint("stop the daemon that listens there, or change %s", setting)
	}
	if err := os.Remove(path); err != nil {
		return problem.Refused("remove the socket of an earlier daemon: %w", err).Hint("remove it yourself, or change %s", setting)
	}
	return nil
}

func (s *socket) Close() error {
	if file, err := os.Lstat(s.path); err == nil && os.SameFile(file, s.file) {
		_ = os.Remove(s.path) // The next daemon removes what is left.
	}
	s.file = nil
	return s.UnixListener.Close()
}

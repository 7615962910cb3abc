package isolationtest

import (
	"io"
	"regexp"
	"testing"
	"time"
)

// A Screen types into a terminal, and waits for what it shows.
type Screen struct {
	t        testing.TB
	terminal io.ReadWriteCloser
	unread   []byte
}

// NewScreen fails the test unless the terminal closes cleanly at the end.
func NewScreen(t testing.TB, terminal io.ReadWriteCloser) *Screen {
	t.Cleanup(func() {
		if err := terminal.Close(); err != nil {
			t.Error(err)
		}
	})
	return &Screen{t: t, terminal: terminal}
}

// Type sends keys, reads up to the next match of pattern, and returns its last group.
func (s *Screen) Type(keys, pattern string) string {
	s.t.Helper()
	defer time.AfterFunc(20*time.Second, func() { _ = s.terminal.Close() }).Stop() // which fails the read
	_, err := io.WriteString(s.terminal, keys)
	check(s.t, err)
	wanted, buffer := regexp.MustCompile(pattern), make([]byte, 4096)
	for {
		if at := wanted.FindSubmatchIndex(s.unread); at != nil {
			group := string(s.unread[at[len(at)-2]:at[len(at)-1]])
			s.unread = s.unread[at[1]:]
			return group
		}
		n, err := s.terminal.Read(buffer)
		if err != nil {
			s.t.Fatalf("after %q the terminal never showed %q (%v), but:\n%q", keys, pattern, err, s.unread)
		}
		s.unread = append(s.unread, buffer[:n]...)
	}
}

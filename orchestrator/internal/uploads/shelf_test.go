package uploads

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func newShelf(t *testing.T, dir string, now *time.Time) *Shelf {
	t.Helper()
	s, err := Open(Options{Dir: dir, MaxSize: 10, Quota: config.Uploads{Count: 3, Total: 20, Expiry: time.Hour}, Now: func() time.Time { return *now }})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s *Shelf, submitter, body string, want error) string {
	t.Helper()
	upload, err := s.Put(submitter, wire.GitObjects, iotest.OneByteReader(strings.NewReader(body)))
	if !errors.Is(err, want) {
		t.Fatalf("%q: %v, want %v", body, err, want)
	}
	return upload.ID
}

func wantOnDisk(t *testing.T, s *Shelf, files int, bytes int64) {
	t.Helper()
	if found, _ := filepath.Glob(filepath.Join(s.options.Dir, "*", "*")); len(found) != files || s.Bytes() != bytes {
		t.Errorf("%d bytes in %v, want %d in %d files", s.Bytes(), found, bytes, files)
	}
}

func TestLimitsLeaveNothingBehind(t *testing.T) {
	now := time.Now()
	s := newShelf(t, t.TempDir(), &now)
	put(t, s, "ann", "12345678901", wire.ErrTooLarge)
	if _, err := s.Put("ann", wire.GitObjects, io.MultiReader(strings.NewReader("cut"), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Error("half an upload was kept")
	}
	wantOnDisk(t, s, 0, 0)

	first := put(t, s, "ann", "1234567890", nil)
	put(t, s, "ann", "1234567890", nil)
	put(t, s, "ann", "abcdefgh", nil)
	put(t, s, "ann", "xyz", wire.ErrOverQuota)
	put(t, s, "ann", "x", nil)
	put(t, s, "ann", "y", wire.ErrOverQuota)
	put(t, s, "bob", "1234567890", nil)
	wantOnDisk(t, s, 4, 29)

	held, err := s.Hold("ann", first)
	if err != nil {
		t.Fatal(err)
	}
	put(t, s, "ann", "y", wire.ErrOverQuota)
	held.Release()
	put(t, s, "ann", "y", nil)
	wantOnDisk(t, s, 4, 20)
}

func TestArrivingBytesCountAgainstTheQuota(t *testing.T) {
	now := time.Now()
	s := newShelf(t, t.TempDir(), &now)
	put(t, s, "ann", "1234567890", nil)
	body, sender := io.Pipe()
	ended := make(chan error)
	go func() {
		_, err := s.Put("ann", wire.Packet, body)
		ended <- err
	}()
	_, _ = sender.Write([]byte("abcdefgh"))
	_, _ = sender.Write(nil) // It returns at the next read, by when those are counted.
	put(t, s, "ann", "xyz", wire.ErrOverQuota)
	if err := errors.Join(sender.Close(), <-ended); err != nil {
		t.Fatal(err)
	}
}

func TestUploadsOutlastARestartUntilTheyExpire(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	s := newShelf(t, dir, &now)
	needed := put(t, s, "ann", "needed", nil)
	put(t, s, "ann", "idle", nil)
	if err := os.WriteFile(filepath.Join(s.folderOf("ann").path, "partial1"), []byte("cut"), 0o600); err != nil {
		t.Fatal(err)
	}

	s = newShelf(t, dir, &now)
	_, err := s.Hold("ann", needed)
	if err = errors.Join(err, s.Sweep()); err != nil {
		t.Fatal(err)
	}
	wantOnDisk(t, s, 2, 10)
	now = now.Add(time.Hour + time.Second)
	if err := s.Sweep(); err != nil {
		t.Fatal(err)
	}
	wantOnDisk(t, s, 1, 6)
}

package queue

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func add(s *Store, number uint64, id string) error {
	var change Change
	change.Add(Record{Number: number, Job: wire.Job{ID: id, State: wire.Queued, Submitter: "owner"}}, id)
	return s.Apply(change)
}

func mustOpen(t *testing.T, disk vfs.FS) *Store {
	t.Helper()
	s, err := open("queue", disk)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestAcknowledgedJobOutlastsAPowerCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	if err := add(mustOpen(t, disk), 1, "a"); err != nil {
		t.Fatal(err)
	}
	s := mustOpen(t, disk.CrashClone(vfs.CrashCloneCfg{}))
	unfinished, err := s.Unfinished()
	if r, _ := s.ByKey("owner", "a"); err != nil || len(unfinished) != 1 || r == nil {
		t.Errorf("%+v, %+v, %v", unfinished, r, err)
	}
}

func TestFullDiskStopsTheStoreAndLosesNothing(t *testing.T) {
	var full atomic.Bool
	disk := vfs.NewMem()
	s := mustOpen(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			return syscall.ENOSPC
		}
		return nil
	})))
	if err := add(s, 1, "a"); err != nil {
		t.Fatal(err)
	}
	full.Store(true)
	refused := add(s, 2, "b")
	full.Store(false)
	_, unread := s.Get("b")
	for _, err := range []error{refused, unread, add(s, 3, "c"), s.Close()} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v", err)
		}
	}
	if last, err := mustOpen(t, disk).LastNumber(); last != 1 {
		t.Errorf("the last job is number %d, %v", last, err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	disk := vfs.NewMem()
	s := mustOpen(t, disk)
	var change Change
	change.set([]byte{formatKey}, "sequester/queue/v2")
	if err := errors.Join(s.Apply(change), s.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := open("queue", disk); err == nil || !strings.Contains(err.Error(), "queue/v2") {
		t.Errorf("got %v", err)
	}
}

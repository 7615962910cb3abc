package flock_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/flock"
)

func TestReleaseEndsALockWhoseDescriptorWasCopied(t *testing.T) {
	dir := t.TempDir()
	held, err := flock.Folder(dir, flock.Exclusive)
	if err != nil {
		t.Fatal(err)
	}
	inherited, err := syscall.Dup(int(held.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inherited)
	if _, err := flock.Folder(dir, flock.Shared|flock.NoWait); !errors.Is(err, flock.ErrHeld) {
		t.Errorf("while it is held: %v", err)
	}
	if err := flock.Release(held); err != nil {
		t.Fatal(err)
	}
	next, err := flock.Folder(dir, flock.Exclusive|flock.NoWait)
	if err != nil {
		t.Fatal(err)
	}
	next.Close()
}

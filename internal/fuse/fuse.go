// Package fuse stands between Pebble and the disk, and blows at the first
// failed write.
//
// Told of a failed write, Pebble exits, panics or retries for ever, depending
// on the file. So it is never told. From the first failure on, every change
// is dropped and reported as done, which leaves the disk just as a crash at
// that moment would: the one failure that Pebble is built to recover from.
//
// The price is that success means nothing by itself. After any operation, a
// caller must ask [FS.Err] before believing it.
package fuse

import (
	"context"
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FS is a file system behind a fuse. Reads pass through.
type FS struct {
	vfs.FS
	intact context.Context
	blow   context.CancelCauseFunc
}

// New puts disk behind a fuse.
func New(disk vfs.FS) *FS {
	intact, blow := context.WithCancelCause(context.Background())
	return &FS{FS: disk, intact: intact, blow: blow}
}

// Blow stops all further changes. The first cause is kept.
func (fs *FS) Blow(cause error) { fs.blow(cause) }

// Keep blows the fuse if err is not nil.
func (fs *FS) Keep(err error) {
	if err != nil {
		fs.Blow(err)
	}
}

// Err returns what blew the fuse, or nil.
func (fs *FS) Err() error { return context.Cause(fs.intact) }

// Blown is closed when the fuse blows.
func (fs *FS) Blown() <-chan struct{} { return fs.intact.Done() }

// change runs op unless the fuse has blown, and always reports success.
func (fs *FS) change(op func() error) error {
	if fs.Err() == nil {
		fs.Keep(op())
	}
	return nil
}

// open returns a file that leads nowhere if the real one cannot be had.
func (fs *FS) open(op func() (vfs.File, error)) (vfs.File, error) {
	var opened vfs.File
	_ = fs.change(func() (err error) {
		opened, err = op()
		return err
	})
	if opened == nil {
		var err error
		if opened, err = vfs.NewMem().Create("nowhere", vfs.WriteCategoryUnspecified); err != nil {
			return nil, err
		}
	}
	return &file{File: opened, fs: fs}, nil
}

// Create implements vfs.FS.
func (fs *FS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

// OpenReadWrite implements vfs.FS.
func (fs *FS) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.OpenReadWrite(name, category, opts...) })
}

// ReuseForWrite implements vfs.FS.
func (fs *FS) ReuseForWrite(oldname, newname string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.ReuseForWrite(oldname, newname, category) })
}

// OpenDir implements vfs.FS. A folder is opened only to be synced.
func (fs *FS) OpenDir(name string) (vfs.File, error) {
	return fs.open(func() (vfs.File, error) { return fs.FS.OpenDir(name) })
}

// Link implements vfs.FS.
func (fs *FS) Link(oldname, newname string) error {
	return fs.change(func() error { return fs.FS.Link(oldname, newname) })
}

// Rename implements vfs.FS.
func (fs *FS) Rename(oldname, newname string) error {
	return fs.change(func() error { return fs.FS.Rename(oldname, newname) })
}

// Remove implements vfs.FS. A file that is already gone is no failure.
func (fs *FS) Remove(name string) error {
	return fs.change(func() error {
		if err := fs.FS.Remove(name); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	})
}

// RemoveAll implements vfs.FS.
func (fs *FS) RemoveAll(name string) error {
	return fs.change(func() error { return fs.FS.RemoveAll(name) })
}

// MkdirAll implements vfs.FS. Folders are private, whatever Pebble asks for.
func (fs *FS) MkdirAll(dir string, _ os.FileMode) error {
	return fs.change(func() error { return fs.FS.MkdirAll(dir, 0o700) })
}

// Unwrap implements vfs.FS.
func (fs *FS) Unwrap() vfs.FS { return fs.FS }

type file struct {
	vfs.File
	fs *FS
}

func (f *file) Write(p []byte) (int, error) {
	return len(p), f.fs.change(func() error {
		_, err := f.File.Write(p)
		return err
	})
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return len(p), f.fs.change(func() error {
		_, err := f.File.WriteAt(p, offset)
		return err
	})
}

func (f *file) Sync() error { return f.fs.change(f.File.Sync) }

func (f *file) SyncData() error { return f.fs.change(f.File.SyncData) }

func (f *file) SyncTo(length int64) (fullSync bool, err error) {
	err = f.fs.change(func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, err
}

// Preallocate declines the hint: most runs write a few kilobytes, and should
// neither pay for megabytes nor fail for want of them.
func (f *file) Preallocate(_, _ int64) error { return nil }

func (f *file) Close() error {
	f.fs.Keep(f.File.Close())
	return nil
}

package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sequester/sequester/internal/fuse"
)

// DamageError says that the store does not hold what was written to it.
type DamageError struct{ Cause error }

// pebbleFiller is a line that Pebble joins to its errors, and that tells a user nothing.
const pebbleFiller = "\n<corruption detail carrier>"

func (e DamageError) Error() string { return strings.ReplaceAll(e.Cause.Error(), pebbleFiller, "") }

func (e DamageError) Unwrap() error { return e.Cause }

func damaged(format string, args ...any) error { return DamageError{fmt.Errorf(format, args...)} }

// classify tells a file that the system will not let us read from one that is
// missing or makes no sense.
func classify(err error) error {
	if _, ok := errors.AsType[syscall.Errno](err); err == nil || ok && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return DamageError{err}
}

func options(disk *fuse.FS) *pebble.Options {
	opts := &pebble.Options{
		FS: disk,
		// Pinned, so that a new Pebble does not change the stored format.
		// From this version on, a table's footer has a checksum too.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             logger{disk},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { disk.Blow(classify(err)) },
			// The read that met it fails too, and knows which entry it was after.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
		},
		// Each run leaves a tiny table that spans all keys. Merge them about every
		// eighth run, into a base level so small that rewriting it is cheap.
		L0CompactionThreshold: 16,
		LBaseMaxBytes:         256 << 10,
		// A write must not wait for compactions: behind a blown fuse they never succeed.
		L0StopWritesThreshold: math.MaxInt32,
		DisableTableStats:     true,
		// Taken as it is needed. Memtables count against it, and would fill the default.
		CacheSize: 32 << 20,
	}
	// Hashes are most of the data, and do not compress.
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	return opts
}

func create(disk *fuse.FS, dir string) (*pebble.DB, error) {
	opts := options(disk)
	opts.ErrorIfExists = true
	return pebble.Open(dir, opts)
}

// unlocked spares a reader Pebble's lock file, which a read-only disk would
// refuse. The ledger's own lock, on its folder, keeps writers out.
type unlocked struct{ *fuse.FS }

func (unlocked) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// logger keeps Pebble off the terminal. What Pebble would exit for blows the
// fuse, after which it can do no harm by going on.
type logger struct{ disk *fuse.FS }

func (logger) Infof(string, ...any) {}

func (logger) Errorf(string, ...any) {}

func (l logger) Fatalf(format string, args ...any) { l.disk.Blow(fmt.Errorf(format, args...)) }

// get returns nil only if key is absent.
func (s *Store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, classify(err)
	}
	defer closer.Close()
	return append([]byte{}, value...), nil
}

// scan visits the keys from lower up to but excluding upper, until visit returns
// false. Its arguments are valid only during the call.
func scan(r pebble.Reader, lower, upper []byte, visit func(key, value []byte) bool) error {
	if bytes.Compare(lower, upper) >= 0 {
		return nil
	}
	it, err := r.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return classify(err)
	}
	for ok := it.First(); ok; ok = it.Next() {
		if value, err := it.ValueAndErr(); err != nil || !visit(it.Key(), value) {
			break
		}
	}
	return classify(it.Close()) // with any error that ended the loop
}

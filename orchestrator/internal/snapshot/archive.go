package snapshot

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

// The framing that an archive may have, for each entry and as a whole.
const entryFraming, endFraming = 5 << 10, 64 << 10

// Archive is a snapshot of which only the manifest has been read.
type Archive struct {
	Manifest
	inflated *io.LimitedReader
	entries  *tar.Reader
}

// Open reads a snapshot's manifest.
func Open(ctx context.Context, r io.Reader) (*Archive, error) {
	inflater, err := gzip.NewReader(untilDone{ctx, r})
	if err != nil {
		return nil, damaged(err)
	}
	a := &Archive{inflated: &io.LimitedReader{R: untilDone{ctx, inflater}, N: maxManifest}}
	a.entries = tar.NewReader(a.inflated)
	header, err := a.entries.Next()
	if err != nil || header.Name != manifestName || header.Size > maxManifest {
		return nil, damaged(cmp.Or(err, errors.New("it does not begin with "+manifestName)))
	}
	data, err := io.ReadAll(a.entries)
	if err != nil {
		return nil, damaged(err)
	}
	if a.Manifest, err = parseManifest(data); err != nil {
		return nil, err
	}
	a.inflated.N = a.Bytes + int64(a.Entries)*entryFraming + endFraming
	return a, nil
}

// An unpacking writes an archive's entries to an empty folder.
type unpacking struct {
	*rewriter
	// open has the folders that hold the last entry, outermost first. Only they take another,
	// and each was made here, so nothing is written through a link.
	open   []openFolder
	buffer []byte
}

type openFolder struct {
	*os.Root
	path string
}

// unpack reads the archive to its end, where its checksum is.
func (a *Archive) unpack(into *os.Root, w *rewriter) error {
	u := &unpacking{rewriter: w, open: []openFolder{{into, "."}}, buffer: make([]byte, window)}
	defer u.closeFrom(1)
	room := a.Bytes
	for range a.Entries {
		header, err := a.entries.Next()
		if err != nil {
			return damaged(err)
		}
		if header.Size < 0 || header.Size > room {
			return damaged(errors.New("it is larger than its manifest says"))
		}
		room -= header.Size
		if err := u.place(header, unreadable{a.entries}); err != nil {
			return err
		}
	}
	if _, err := a.entries.Next(); !errors.Is(err, io.EOF) {
		return damaged(cmp.Or(err, errors.New("it has more entries than its manifest says")))
	}
	if _, err := io.Copy(io.Discard, a.inflated); err != nil || a.inflated.N == 0 {
		return damaged(cmp.Or(err, errors.New("something follows its last entry")))
	}
	return nil
}

// unreadable tells the archive's errors from the disk's.
type unreadable struct{ io.Reader }

func (u unreadable) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(errors.New(err.Error())) // Unwrapped, it could pass for the end of a file.
	}
	return n, err
}

func (u *unpacking) closeFrom(depth int) {
	for _, folder := range u.open[depth:] {
		_ = folder.Close() // It holds nothing unwritten.
	}
	u.open = u.open[:depth]
}

func (u *unpacking) place(header *tar.Header, content io.Reader) error {
	full := strings.TrimSuffix(header.Name, "/")
	parent := slices.IndexFunc(u.open, func(f openFolder) bool { return f.path == path.Dir(full) })
	isPart := header.Typeflag == tar.TypeDir && (full == bot.HomeName || full == bot.WorkName)
	if path.Clean(full) != full || tooLong(full) || len(header.Linkname) > maxPathSize || parent < 0 || parent == 0 && !isPart {
		return damaged(fmt.Errorf("%.200q is not in one of its folders", header.Name))
	}
	u.closeFrom(parent + 1)
	dir, name, perm := u.open[parent].Root, path.Base(full), fs.FileMode(header.Mode&0o755) //nolint:gosec // It is masked.
	if isPart {
		perm = 0o700
	}
	var err error
	switch header.Typeflag {
	case tar.TypeDir:
		if err = dir.Mkdir(name, perm|0o700); err == nil {
			if dir, err = dir.OpenRoot(name); err == nil {
				u.open = append(u.open, openFolder{dir, full})
			}
		}
	case tar.TypeSymlink:
		var target []byte
		if target, err = u.text(full, []byte(header.Linkname)); err == nil {
			err = dir.Symlink(string(target), name)
		}
	case tar.TypeReg:
		if err = u.writeFile(dir, full, perm|0o400, header.Size, content); err == nil {
			err = dir.Chtimes(name, header.ModTime, header.ModTime)
		}
	default:
		return damaged(fmt.Errorf("%.200q is no file, folder or symbolic link", header.Name))
	}
	switch _, judged := errors.AsType[*problem.Error](err); {
	case err == nil || judged:
		return err
	case errors.Is(err, fs.ErrExist):
		return damaged(fmt.Errorf("it has %.200q twice", header.Name))
	}
	return problem.Refused("unpack %.200q: %w", full, err).Hint("see that the work folder's disk has room")
}

func (u *unpacking) writeFile(dir *os.Root, full string, perm fs.FileMode, size int64, content io.Reader) error {
	file, err := dir.OpenFile(path.Base(full), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer file.Close()
	if size > maxText {
		old, err := search(io.TeeReader(content, file), u.buffer, u.find)
		if u.noteLeft(full, old); err == nil {
			_, err = io.Copy(file, content) // The search ends at what it finds.
		}
		return cmp.Or(err, file.Close())
	}
	data, err := io.ReadAll(content)
	if err == nil {
		data, err = u.text(full, data)
	}
	if err == nil {
		_, err = file.Write(data)
	}
	return cmp.Or(err, file.Close())
}

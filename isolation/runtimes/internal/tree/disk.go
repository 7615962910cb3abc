package tree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A Sum describes a file's content.
type Sum struct {
	SHA256 [sha256.Size]byte
	Size   int64
}

// Mode returns the only permissions that a node of this kind can have.
func (k Kind) Mode() fs.FileMode {
	switch k {
	case File:
		return 0o444
	case Program:
		return 0o555
	}
	return 0o755
}

// FileKind returns the kind of a regular file with the given permissions.
func FileKind(mode fs.FileMode) Kind {
	if mode&0o111 != 0 {
		return Program
	}
	return File
}

// Write makes the tree in a new folder. A file with a Sum is in the store already,
// and is linked into place. Any other is copied, and gets its Sum.
func (t *Tree) Write(ctx context.Context, dir string) error {
	if err := mkdir(dir); err != nil {
		return err
	}
	// No path leads through a link: each parent is a folder that this loop made.
	for name, n := range t.All() {
		var err error
		switch to := filepath.Join(dir, name); {
		case ctx.Err() != nil:
			err = ctx.Err()
		case n.Kind == Folder:
			err = mkdir(to)
		case n.Kind == Link:
			err = os.Symlink(n.Target, to)
		case n.Sum != nil:
			err = os.Link(n.Source, to)
		default:
			err = n.copyTo(ctx, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return os.Chmod(dir, Folder.Mode())
}

func (n *Node) copyTo(ctx context.Context, to string) error {
	from, err := n.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	return n.Save(ctx, to, from)
}

// Open opens a file's Source, unless something else has taken its place.
func (n *Node) Open() (*os.File, error) {
	file, err := os.OpenFile(n.Source, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", n.Source), err, file.Close())
	}
	return file, nil
}

// Hash gives a file its Sum, so that Write links its Source and makes no copy.
func (n *Node) Hash(ctx context.Context) error {
	file, err := n.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	n.Sum, err = Copy(ctx, io.Discard, file)
	return err
}

// Save writes a file's content to a new host file, which becomes its Source.
func (n *Node) Save(ctx context.Context, to string, content io.Reader) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	sum, err := Copy(ctx, file, content)
	if err := errors.Join(err, file.Chmod(n.Kind.Mode()), file.Close()); err != nil {
		return err
	}
	n.Source, n.Sum = to, sum
	return os.Chtimes(to, n.Time, n.Time)
}

// Copy copies until ctx ends, and describes what it copied.
func Copy(ctx context.Context, to io.Writer, from io.Reader) (*Sum, error) {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), interruptible{ctx, from})
	return &Sum{SHA256: [sha256.Size]byte(hash.Sum(nil)), Size: size}, err
}

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}

// Read returns the tree that Write made in dir, without Sums.
func Read(dir string) (*Tree, error) {
	t := New()
	return t, filepath.Walk(dir, func(host string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		n := &Node{Kind: Folder}
		if info.Mode()&fs.ModeSymlink != 0 {
			n.Kind = Link
			if n.Target, err = os.Readlink(host); err != nil {
				return err
			}
		} else if !info.IsDir() {
			n = &Node{Kind: FileKind(info.Mode()), Source: host, Time: info.ModTime()}
		}
		return t.Put(strings.TrimPrefix(host, dir), n)
	})
}

// Describe writes the one listing of a tree whose files all have Sums, and
// returns their total size.
func (t *Tree) Describe(w io.Writer) (size int64) {
	for name, n := range t.All() {
		detail := n.Target
		if n.IsFile() {
			detail, size = fmt.Sprintf("%x", n.Sum.SHA256), size+n.Sum.Size
		}
		fmt.Fprintf(w, "%c%s\x00%s\x00", n.Kind, name, detail)
	}
	return size
}

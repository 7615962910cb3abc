package snapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
)

// A comparison holds what was unpacked against what the work folder has.
type comparison struct {
	// missing are the uppermost paths that the work folder lacks. Only real folders lie above them.
	missing   []string
	conflicts *List
}

func (c *comparison) folders(unpacked, present *os.Root, prefix string) error {
	names, err := namesIn(unpacked)
	for _, name := range names {
		if err == nil {
			err = c.entries(unpacked, present, prefix, name)
		}
	}
	return err
}

func (c *comparison) entries(unpacked, present *os.Root, prefix, name string) error {
	theirs, err := present.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		c.missing = append(c.missing, prefix+name)
		return nil
	}
	ours, errOurs := unpacked.Lstat(name)
	if err = cmp.Or(err, errOurs); err != nil {
		return err
	}
	switch {
	case ours.Mode().Type() != theirs.Mode().Type():
		c.conflicts.add(prefix+name, "it is "+kindOf(theirs)+" here, and "+kindOf(ours)+" in the snapshot")
	case ours.IsDir():
		from, err := enter(unpacked, name, ours)
		if err != nil {
			return err
		}
		defer from.Close()
		to, err := enter(present, name, theirs)
		if err != nil {
			return err
		}
		defer to.Close()
		return c.folders(from, to, prefix+name+"/")
	default:
		same := ours.Size() == theirs.Size()
		if same {
			a, errA := digest(unpacked, name, ours)
			b, errB := digest(present, name, theirs)
			same, err = bytes.Equal(a, b), cmp.Or(errA, errB)
		}
		if !same {
			c.conflicts.add(prefix+name, "it differs from the snapshot's")
		}
	}
	return err
}

func kindOf(info fs.FileInfo) string {
	switch info.Mode().Type() {
	case 0:
		return "a file"
	case fs.ModeDir:
		return "a folder"
	case fs.ModeSymlink:
		return "a link"
	}
	return "a special file"
}

// digest stands for a file's content or a link's target.
func digest(dir *os.Root, name string, seen fs.FileInfo) ([]byte, error) {
	if !seen.Mode().IsRegular() {
		target, err := dir.Readlink(name)
		return []byte(target), err
	}
	file, err := open(dir, name, seen)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	h := sha256.New()
	_, err = io.Copy(h, file)
	return h.Sum(nil), err
}

package nofollow

import (
	"cmp"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// These two run for each file of a packet, so they do without an os.File and
// the system calls that it makes to find out whether it can be polled.

// WriteFile is Create, followed by writing data and closing the file.
func WriteFile(parent *os.File, name string, data []byte) error {
	fd, err := create(parent, name)
	if err != nil {
		return err
	}
	return failure("write", name, cmp.Or(transfer(unix.Write, fd, data), unix.Close(fd)))
}

// ReadBack reads into buffer, which it may grow, a file that WriteFile could have
// made. It refuses one of another type or mode, or of more than limit bytes.
func ReadBack(parent *os.File, name string, limit int64, buffer *[]byte) ([]byte, error) {
	fd, err := openat(parent, name, toRead|keepAccessTime)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode != unix.S_IFREG|fileMode || stat.Size > limit {
		return nil, failure("read", name, cmp.Or(err, os.ErrInvalid))
	}
	*buffer = slices.Grow((*buffer)[:0], int(stat.Size))[:stat.Size]
	return *buffer, failure("read", name, transfer(unix.Read, fd, *buffer))
}

// transfer reads or writes all of data.
func transfer(call func(fd int, data []byte) (int, error), fd int, data []byte) error {
	for len(data) > 0 {
		n, err := retry(func() (int, error) { return call(fd, data) })
		if n <= 0 {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		data = data[n:]
	}
	return nil
}

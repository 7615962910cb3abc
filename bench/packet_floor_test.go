package bench

import (
	"bufio"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// A floor does, on every core, only what no packet can do without: it gets the
// bytes of each exported file, hashes them for git's id and for the manifest, and
// makes the file. It walks no tree, scans for no secret and keeps no cache.
type floor struct {
	ids, paths []string
	from, out  string
	made       map[string]bool // folders
}

// packetFloor takes a way, a file with a line "ID PATH" for each file, the source and the
// folder to fill. The way "git" reads a repository, and "link" and "copy" an earlier result.
func packetFloor(args []string) error {
	list, err := os.ReadFile(args[1])
	if err != nil {
		return err
	}
	f := floor{from: args[2], out: args[3], made: map[string]bool{}}
	for line := range strings.Lines(string(list)) {
		id, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		f.ids, f.paths = append(f.ids, id), append(f.paths, path)
	}
	if args[0] == "git" {
		return f.inflate()
	}
	return f.reuse(args[0] == "link")
}

func (f floor) inflate() error {
	git := exec.Command("git", "-C", f.from, "cat-file", "--batch")
	git.Stdin = strings.NewReader(strings.Join(f.ids, "\n"))
	pipe, err := git.StdoutPipe()
	if err := cmp.Or(err, git.Start()); err != nil {
		return err
	}
	type blob struct {
		file int
		data []byte
	}
	blobs := make(chan blob, len(f.ids))
	var workers errgroup.Group
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() (err error) {
			for b := range blobs {
				err = cmp.Or(err, f.hash(b.file, b.data), f.write(b.file, b.data))
			}
			return err
		})
	}
	replies := bufio.NewReaderSize(pipe, 64<<10)
	for i, id := range f.ids {
		var size int
		if _, err := fmt.Fscanf(replies, id+" blob %d\n", &size); err != nil {
			return err
		}
		data := make([]byte, size+len("\n"))
		if _, err := io.ReadFull(replies, data); err != nil {
			return err
		}
		f.makeFolder(filepath.Dir(f.paths[i]))
		blobs <- blob{i, data[:size]}
	}
	close(blobs)
	return cmp.Or(workers.Wait(), git.Wait())
}

func (f floor) reuse(link bool) error {
	const share = 256 // neighbours, so that the workers do not wait for one folder
	var workers errgroup.Group
	buffers := make(chan []byte, runtime.GOMAXPROCS(0)) // whoever holds one works
	for range cap(buffers) {
		buffers <- nil
	}
	for first := 0; first < len(f.paths); first += share {
		end := min(first+share, len(f.paths))
		for _, path := range f.paths[first:end] {
			f.makeFolder(filepath.Dir(path))
		}
		workers.Go(func() (err error) {
			data := <-buffers
			defer func() { buffers <- data }()
			for i := first; i < end && err == nil; i++ {
				source := filepath.Join(f.from, f.paths[i])
				if data, err = readInto(data, source); link {
					err = cmp.Or(err, f.hash(i, data), os.Link(source, filepath.Join(f.out, f.paths[i])))
				} else {
					err = cmp.Or(err, f.hash(i, data), f.write(i, data))
				}
			}
			return err
		})
	}
	return workers.Wait()
}

func (f floor) makeFolder(path string) {
	if path != "." && !f.made[path] {
		f.makeFolder(filepath.Dir(path))
		f.made[path] = true
		_ = os.Mkdir(filepath.Join(f.out, path), 0o755) // A failure shows when its files are made.
	}
}

func (f floor) hash(file int, data []byte) error {
	sha256.Sum256(data)
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", len(data))
	h.Write(data)
	if hex.EncodeToString(h.Sum(nil)) != f.ids[file] {
		return fmt.Errorf("%s does not match its id", f.paths[file])
	}
	return nil
}

// write and readInto make the fewest system calls that will do, which package os does not.
func (f floor) write(file int, data []byte) error {
	fd, err := syscall.Open(filepath.Join(f.out, f.paths[file]), syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = syscall.Write(fd, data)
	return cmp.Or(err, syscall.Close(fd))
}

func readInto(buffer []byte, path string) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	if err := syscall.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(stat.Size))[:stat.Size]
	_, err = syscall.Read(fd, buffer)
	return buffer, err
}

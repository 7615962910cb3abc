package git

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
)

// Init makes an empty bare repository in a folder that is empty. hash is "sha1" or "sha256".
func Init(dir, hash string) error {
	settings := "[core]\nrepositoryFormatVersion = 1\nbare = true\n[extensions]\nobjectFormat = " + hash + "\n"
	return cmp.Or(
		os.WriteFile(filepath.Join(dir, "config"), []byte(settings), 0o600),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
		os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.MkdirAll(filepath.Join(dir, "objects", "pack"), 0o700))
}

// Received holds the type of each object that arrived, by the id that was computed here.
type Received map[[sha256.Size]byte]Type

// Type returns "" for an object that did not arrive.
func (r Received) Type(id ID) Type { return r[keyOf(id)] }

func keyOf(id ID) (key [sha256.Size]byte) {
	_, _ = hex.Decode(key[:], []byte(id)) // an ID is hex
	return key
}

// Receive stores what Send wrote: exactly count objects, of at most maxBytes together.
//
// Git sees none of the sender's framing or compression, only a pack that is written here,
// which has no deltas. It hashes each object once more, and that catches the known
// collisions of SHA-1.
func (r *Repo) Receive(ctx context.Context, in *bufio.Reader, count uint32, maxBytes int64) (Received, error) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd, stderr := r.command(ctx, r.env, "-c", "core.fsync=none", "-c", "core.bigFileThreshold=1m", "index-pack", "--stdin", "--threads=1")
	toGit, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, r.errScratch("start git", err)
	}

	sum := r.plainHash()
	p := packer{repo: r, in: in, out: bufio.NewWriterSize(io.MultiWriter(toGit, sum), 64<<10), room: maxBytes, received: Received{}}
	if err = p.writeAll(count); err == nil {
		_, err = toGit.Write(sum.Sum(nil))
	}
	if errors.Is(err, errNoRoom) {
		err = problem.Input("the uploaded objects are over the limit of %d bytes once inflated", maxBytes).
			Hint("have the daemon's owner configure the repository, and name it with --repository")
	}
	if problem.IsInput(err) {
		kill()
		_ = cmd.Wait() // it was killed, so its status says nothing
		return nil, err
	}
	_ = toGit.Close() // Git's status tells of any failure.
	if err = cmp.Or(cmd.Wait(), err); err != nil {
		return nil, r.errScratch("store the uploaded objects", stderr.explain(err))
	}
	return p.received, nil
}

var errNoRoom = errors.New("no room")

// A packer turns what Send wrote into a git pack, but for its checksum.
type packer struct {
	repo     *Repo
	in       *bufio.Reader
	out      *bufio.Writer // keeps its first error for Flush
	deflater *zlib.Writer
	room     int64
	received Received
}

func (p *packer) writeAll(count uint32) (err error) {
	if p.deflater, err = zlib.NewWriterLevel(p.out, zlib.BestSpeed); err != nil {
		return err
	}
	_, _ = p.out.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), count))
	for range count {
		if err := p.writeObject(); err != nil {
			return err
		}
	}
	if _, err := p.in.ReadByte(); !errors.Is(err, io.EOF) {
		return unreadable(cmp.Or(err, errors.New("something follows the last one")))
	}
	return p.out.Flush()
}

func (p *packer) writeObject() error {
	kind, size, err := readObjectHeader(p.in)
	switch {
	case err != nil:
		return err
	case size > p.room:
		return errNoRoom
	case size > MaxObjectSize && kind != BlobType:
		return unreadable(fmt.Errorf("a %s is larger than %d MiB", kind, MaxObjectSize>>20))
	}
	p.room -= size

	// The type and four bits of the size, then the rest of the size as a varint.
	header := []byte{packType(kind)<<4 | byte(size&15)}
	if rest := uint64(size >> 4); rest > 0 { //nolint:gosec // It is not negative.
		header = binary.AppendUvarint([]byte{header[0] | 0x80}, rest)
	}
	_, _ = p.out.Write(header)
	p.deflater.Reset(p.out)
	h := p.repo.newHash(kind, size)
	for left := size; left > 0; {
		chunk, err := p.in.Peek(int(min(left, int64(p.in.Size()))))
		if err != nil {
			return unreadable(err)
		}
		h.Write(chunk)
		if _, err := p.deflater.Write(chunk); err != nil {
			return err
		}
		_, _ = p.in.Discard(len(chunk)) // They are in its buffer.
		left -= int64(len(chunk))
	}
	id := idOf(h)
	if p.received.Type(id) != "" {
		return unreadable(fmt.Errorf("object %s comes twice", id))
	}
	p.received[keyOf(id)] = kind
	return p.deflater.Close()
}

// packType returns 0 for what no review needs.
func packType(kind Type) byte {
	switch kind {
	case CommitType:
		return 1
	case TreeType:
		return 2
	case BlobType:
		return 3
	default:
		return 0
	}
}

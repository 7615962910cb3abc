package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
)

// Send writes each object as git hashes it: "TYPE SIZE", a zero byte, and the content.
func (r *Repo) Send(ctx context.Context, w io.Writer, kind Type, ids []ID) error {
	return r.Read(ctx, kind, ids, func(o Object) error {
		if o.TooLarge {
			return r.sendLarge(ctx, w, o.ID)
		}
		_, err := w.Write(fmt.Appendf(nil, "%s %d\x00", kind, len(o.Data)))
		if err == nil {
			_, err = w.Write(o.Data)
		}
		return err
	})
}

// sendLarge streams a blob that no packet would hold. Only its bytes can prove that to
// the receiver. The caller holds the lock on r.objects.
func (r *Repo) sendLarge(ctx context.Context, w io.Writer, id ID) error {
	if stored, ours := r.objects.snapshot[id]; ours {
		return r.sendLargeFile(w, id, stored)
	}
	said, err := r.run(ctx, r.env, "cat-file", "-s", string(id))
	size, errSize := strconv.ParseInt(strings.TrimSpace(said), 10, 64)
	if err = cmp.Or(err, errSize); err != nil {
		return failed("read the size of object %s: %w", id, err)
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	cmd, _ := r.command(ctx, r.env, "cat-file", "blob", string(id))
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return failed("read object %s: %w", id, err)
	}
	err = r.sendBlob(w, id, size, out, damaged(id))
	kill()
	_ = cmd.Wait() // The hash has said whether git did its work.
	return err
}

func (r *Repo) sendLargeFile(w io.Writer, id ID, stored snapshotObject) error {
	workTree, err := os.OpenRoot(r.WorkTree)
	if err != nil {
		return failed("read the work tree: %w", err)
	}
	defer workTree.Close()
	file, err := workTree.OpenFile(stored.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return failed("read the work tree: %w", err)
	}
	defer file.Close()
	return r.sendBlob(w, id, stored.size, file, problem.Refused("%q changed while it was read", stored.path).Hint("run the command again"))
}

func (r *Repo) sendBlob(w io.Writer, id ID, size int64, from io.Reader, mismatch error) error {
	if _, err := fmt.Fprintf(w, "%s %d\x00", BlobType, size); err != nil {
		return err
	}
	h := r.newHash(BlobType, size)
	if _, err := io.Copy(io.MultiWriter(h, w), io.LimitReader(from, size)); err != nil || idOf(h) == id {
		return err
	}
	return mismatch
}

// readObjectHeader reads what Send puts before the content, in its one valid spelling.
func readObjectHeader(in *bufio.Reader) (Type, int64, error) {
	header, err := in.ReadSlice(0)
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return "", 0, unreadable(err)
	}
	kind, digits, _ := strings.Cut(string(header[:len(header)-1]), " ")
	size, err := strconv.ParseInt(digits, 10, 64)
	if packType(Type(kind)) == 0 || err != nil || size < 0 || strconv.FormatInt(size, 10) != digits {
		return "", 0, unreadable(fmt.Errorf("%.40q does not begin a commit, a tree or a blob", header))
	}
	return Type(kind), size, nil
}

func unreadable(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return problem.Input("read the uploaded objects: %w", err).Hint("send them again with `sequester submit`")
}

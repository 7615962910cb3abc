package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/sequester/sequester/internal/problem"
)

// MaxObjectSize is the size above which an object is reported, not read.
const MaxObjectSize = 32 << 20

// ErrMissing reports a name or id that the repository has no object for.
var ErrMissing = errors.New("is not in the repository")

// An objectReader keeps one "git cat-file --batch" for all reads.
type objectReader struct {
	sync.Mutex
	batch    *batch // nil until needed, and after a read that was given up
	closed   bool
	snapshot map[ID]snapshotObject
}

func (o *objectReader) close() {
	o.Lock()
	defer o.Unlock()
	o.stop()
	o.closed = true
}

func (o *objectReader) stop() {
	if o.batch != nil {
		o.batch.kill()
		_ = o.batch.cmd.Wait() // it was killed, so its status says nothing
		o.batch = nil
	}
}

// Read calls each with the objects of ids, in order; all must be of one kind.
// Each owns the Data that it is given, and must not read from r itself.
func (r *Repo) Read(ctx context.Context, kind Type, ids []ID, each func(Object) error) error {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = string(id)
	}
	next := 0
	return r.readNames(ctx, names, func(o Object) error {
		want := ids[next]
		next++
		switch {
		case o.ID != want:
			return damaged(want)
		case o.Type != kind:
			return malformed(want, fmt.Sprintf("it is a %s where a %s belongs", o.Type, kind))
		case o.TooLarge && kind != BlobType:
			return malformed(want, fmt.Sprintf("it is larger than %d MiB", MaxObjectSize>>20))
		}
		return each(o)
	})
}

func (r *Repo) readNames(ctx context.Context, names []string, each func(Object) error) error {
	r.objects.Lock()
	defer r.objects.Unlock()
	if r.objects.closed {
		return errors.New("read git objects: the repository is closed")
	}
	for len(names) > 0 {
		done, err := r.readRun(ctx, names[:min(len(names), 4096)], each)
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		names = names[done:]
	}
	return nil
}

// readRun sends all its requests at once and returns how many it answered. It
// stops after an object that is too large, since ending git is the only way
// not to receive one.
func (r *Repo) readRun(ctx context.Context, names []string, each func(Object) error) (done int, err error) {
	if r.objects.batch == nil {
		if r.objects.batch, err = r.startBatch(); err != nil {
			return 0, err
		}
	}
	b := r.objects.batch
	if len(names) >= 100 { // not for every repository, as Linux limits a user's pipes together
		widen(b.pipe)
	}
	var requests strings.Builder
	for _, name := range names {
		if _, ours := r.objects.snapshot[ID(name)]; !ours {
			requests.WriteString(name + "\n")
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() { _, _ = io.WriteString(b.in, requests.String()) }) // a failure shows in the replies
	unwatch := context.AfterFunc(ctx, b.kill)
	inStep := false
	defer func() {
		if !unwatch() || !inStep {
			r.objects.stop()
		}
		sending.Wait()
	}()

	for i, name := range names {
		var o Object
		stored, ours := r.objects.snapshot[ID(name)]
		if ours {
			o, err = r.readSnapshot(ID(name), stored)
		} else {
			o, err = b.next(name, r.idSize())
		}
		if err == nil && !o.TooLarge && r.Sum(o.Type, o.Data) != o.ID {
			err = damaged(o.ID)
		}
		if err == nil {
			err = each(o)
		}
		if err != nil || o.TooLarge && !ours {
			return i + 1, err
		}
	}
	inStep = true
	return len(names), nil
}

type batch struct {
	cmd    *exec.Cmd
	kill   context.CancelFunc
	in     io.Writer
	pipe   *os.File // under out
	out    *bufio.Reader
	stderr *complaint
}

func (r *Repo) startBatch() (*batch, error) {
	ctx, kill := context.WithCancel(context.Background()) // it outlives the call that starts it
	cmd, stderr := r.command(ctx, r.env, "cat-file", "--batch")
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	err := errors.Join(errIn, errOut)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, cmp.Or[error](Exhausted(fmt.Errorf("start git: %w", err)), problem.Refused("start git: %w", err))
	}
	return &batch{cmd: cmd, kill: kill, in: in, pipe: out.(*os.File), out: bufio.NewReaderSize(out, 64<<10), stderr: stderr}, nil
}

// next reads the reply to one request.
func (b *batch) next(name string, idSize int) (Object, error) {
	o, err := readReply(b.out, name, idSize)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return o, failed("read %q: %w", name, b.stderr.explain(cmp.Or(b.cmd.Wait(), err)))
	}
	return o, err
}

// readReply reads "<id> <type> <size>\n<data>\n", or a refusal that echoes name.
func readReply(out *bufio.Reader, name string, idSize int) (Object, error) {
	line, err := out.ReadSlice('\n')
	if err != nil {
		return Object{}, err
	}
	header := string(line[:len(line)-1])
	switch header {
	case name + " missing":
		return Object{}, fmt.Errorf("%s %w", name, ErrMissing)
	case name + " ambiguous":
		return Object{}, problem.Input("more than one object starts with %q", name).Hint("give more digits of the id")
	}
	fields := strings.Split(header, " ")
	size, err := strconv.ParseUint(fields[len(fields)-1], 10, 63)
	if err != nil || len(fields) != 3 || !validID(fields[0], idSize) {
		return Object{}, problem.Input("read %q: git cat-file answered %.80q", name, header)
	}
	o := Object{ID: ID(fields[0]), Type: Type(fields[1]), TooLarge: size > MaxObjectSize}
	if o.TooLarge {
		return o, nil
	}
	data := make([]byte, size+1)
	if _, err := io.ReadFull(out, data); err != nil {
		return Object{}, err
	}
	o.Data = data[:size:size]
	return o, nil
}

func damaged(id ID) error {
	return problem.Input("object %s does not match its id", id).
		Hint("the repository is damaged or was tampered with; check it with git fsck, or clone it again")
}

func malformed(id ID, why string) error {
	return problem.Input("object %s is malformed: %s", id, why).
		Hint("git does not write such objects; check the repository with git fsck")
}

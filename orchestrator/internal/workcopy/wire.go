package workcopy

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/spell"
)

// The wire form is lines of JSON, each in its one spelling: a head, the notes, and for each
// file a line that is followed by its bytes.
const (
	wireFormat  = "sequester/change/v1"
	maxWireLine = 64 << 10
)

type wireHead struct {
	Format      string `json:"format"`
	Base        string `json:"base"`
	Tree        string `json:"tree"`
	Content     string `json:"content"`
	Files       uint   `json:"files"`
	Dropped     uint   `json:"dropped"`
	MoreDropped int    `json:"more_dropped"`
}

type wireFile struct {
	edit.File
	Size uint `json:"size"`
}

// Write writes the form that Read reads.
func (c *Change) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	lines := json.NewEncoder(out)
	err := lines.Encode(wireHead{wireFormat, c.Base, c.Tree, c.Content, uint(len(c.Files)), uint(len(c.Dropped)), c.MoreDropped})
	for _, note := range c.Dropped {
		err = cmp.Or(err, lines.Encode(note))
	}
	for _, f := range c.Files {
		err = cmp.Or(err, lines.Encode(wireFile{f, uint(len(f.Data))}))
		_, _ = out.Write(f.Data) // Flush has the error.
	}
	return cmp.Or(err, out.Flush())
}

// Read reads one change, up to the end of r. What it returns is bounded and safe to print;
// Commit checks that it is true.
func Read(r io.Reader) (*Change, error) {
	c, err := read(bufio.NewReaderSize(r, maxWireLine))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, problem.Refused("read the change as %s: %w", wireFormat, err).Hint("see that the daemon and this command are of one version")
	}
	return c, nil
}

func read(in *bufio.Reader) (*Change, error) {
	head, err := readLine[wireHead](in)
	if err != nil {
		return nil, err
	}
	if head.Format != wireFormat || !isID(head.Base) || !isID(head.Tree) || !isID(head.Content) ||
		head.Files > maxFiles || head.Dropped > maxNotes || head.MoreDropped < 0 {
		return nil, errors.New("its head is malformed")
	}
	c := &Change{Base: head.Base, Tree: head.Tree, Content: head.Content, MoreDropped: head.MoreDropped}
	for range head.Dropped {
		note, err := readLine[Note](in)
		if err != nil || !spell.Printable(note.Path+note.Why) {
			return nil, cmp.Or(err, errors.New("a note is not printable"))
		}
		c.Dropped = append(c.Dropped, note)
	}
	room, last := uint(maxBytes), ""
	for range head.Files {
		f, err := readLine[wireFile](in)
		if err != nil || !f.wellFormed() || f.Path <= last || f.Size > room {
			return nil, cmp.Or(err, fmt.Errorf("the file %.200q is malformed, out of order or too large", f.Path))
		}
		if f.Data, err = io.ReadAll(io.LimitReader(in, int64(f.Size))); err != nil || uint(len(f.Data)) != f.Size {
			return nil, cmp.Or(err, io.EOF)
		}
		c.Files, room, last = append(c.Files, f.File), room-f.Size, f.Path
	}
	if _, err := in.ReadByte(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("something follows it"))
	}
	return c, nil
}

func readLine[T wireHead | wireFile | Note](in *bufio.Reader) (value T, err error) {
	line, err := in.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &value)
	}
	if err != nil {
		return value, err
	}
	if again, err := json.Marshal(value); err != nil || !bytes.Equal(again, line[:len(line)-1]) {
		return value, errors.New("a line is not as it would be written")
	}
	return value, nil
}

func (f wireFile) wellFormed() bool {
	if faultOf(f.Path, f.Mode) != "" || f.Old != "" && !isID(f.Old) {
		return false
	}
	if f.Mode == edit.Absent {
		return f.Size == 0 && f.New == ""
	}
	return slices.Contains([]edit.Mode{edit.Regular, edit.Executable, edit.Link}, f.Mode) && f.Size <= edit.MaxFileSize && isID(f.New)
}

func isID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

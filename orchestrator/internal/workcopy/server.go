package workcopy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/problem"
)

// An entry is what the sandbox claims to have at a path.
type entry struct {
	path string
	mode edit.Mode
	size int64
	sum  [sha256.Size]byte
}

// A server is the untrusted side of serveTask. Its methods return only what is well formed.
type server struct {
	call      func(ctx context.Context, task string, input []byte) ([]byte, error)
	chunk     int64 // bytes of a file in one answer
	unclaimed int   // entries that it may still list
}

func (s *server) ask(ctx context.Context, r request) ([]byte, error) {
	input, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return s.call(ctx, serveTask, input)
}

// list returns a folder's entries, each a single name, and none twice.
func (s *server) list(ctx context.Context, dir string) (entries []entry, err error) {
	answer, err := s.ask(ctx, request{Path: dir, Mode: folder})
	if err != nil {
		return nil, err
	}
	if dir != "" {
		dir += "/"
	}
	for rest, last := string(answer), ""; rest != ""; {
		var record string
		record, rest, _ = strings.Cut(rest, "\x00")
		e, ok := parseEntry(record)
		if !ok || e.path <= last {
			return nil, fmt.Errorf("the sandbox's listing of %q is malformed", dir)
		}
		if s.unclaimed--; s.unclaimed < 0 {
			return nil, problem.Refused("the copy has over %d new paths", maxNewPaths).Hint(ignoreHint)
		}
		last, e.path = e.path, strings.Clone(dir+e.path)
		entries = append(entries, e)
	}
	return entries, nil
}

func parseEntry(record string) (e entry, ok bool) {
	fields := strings.SplitN(record, " ", 4)
	if len(fields) != 4 || len(fields[2]) != hex.EncodedLen(len(e.sum)) {
		return e, false
	}
	modes := []edit.Mode{edit.Regular, edit.Executable, edit.Link, folder, special}
	known := slices.Index(modes, edit.Mode(fields[0]))
	size, errSize := strconv.ParseUint(fields[1], 10, 63)
	_, errSum := hex.Decode(e.sum[:], []byte(fields[2]))
	name := fields[3]
	if known < 0 || errSize != nil || errSum != nil || name == "." || name == ".." || len(name) > 255 || strings.Contains(name, "/") {
		return e, false
	}
	e.path, e.mode, e.size = name, modes[known], int64(size)
	return e, true
}

// read returns a file or a link's target, of just the size that was listed.
func (s *server) read(ctx context.Context, e entry) ([]byte, error) {
	data := make([]byte, 0, e.size)
	for left := e.size; left > 0; left = e.size - int64(len(data)) {
		want := min(left, s.chunk)
		part, err := s.ask(ctx, request{Path: e.path, Mode: e.mode, Offset: int64(len(data)), Size: want})
		if err != nil {
			return nil, err
		}
		if int64(len(part)) != want {
			return nil, fmt.Errorf("%q is not of the size that the sandbox listed", e.path)
		}
		data = append(data, part...)
	}
	return data, nil
}

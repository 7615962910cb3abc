package snapshot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

// A Finder names a secret that stands in data, or returns "".
type Finder func(data []byte) string

// A file is searched in windows that overlap by more than any secret, however it is escaped.
const window, overlap = 1 << 20, 64 << 10

// An item is one entry of the archive to be.
type item struct {
	path   string
	info   fs.FileInfo
	target string
	inside []item
}

// A survey decides what goes into a snapshot, before any of it is written.
type survey struct {
	host   *shift.BotHost
	find   Finder
	taken  *Taken
	buffer []byte
}

func (s *survey) folder(ctx context.Context, dir *os.Root, prefix string, names []string) (items []item, err error) {
	for _, name := range names {
		it := item{path: prefix + name}
		if s.leavesByName(it.path) {
			continue
		}
		why, err := s.examine(ctx, dir, name, &it)
		switch _, judged := errors.AsType[*problem.Error](err); {
		case judged || ctx.Err() != nil:
			return nil, errors.Join(err, ctx.Err())
		case err != nil:
			return nil, problem.Refused("read %q in the work folder: %w", it.path, err).Hint("make it readable, or remove it")
		case why != "":
			s.taken.LeftOut.add(it.path, why)
		default:
			items = append(items, it)
			if s.taken.Entries++; s.taken.Entries > maxEntries {
				return nil, errTooLarge()
			}
		}
	}
	return items, nil
}

func errTooLarge() error {
	return problem.Refused("the bot owns over %d paths or %d GiB", maxEntries, maxBytes>>30).Hint("remove what it can download or build again")
}

func (s *survey) leavesByName(name string) bool {
	inHome, isInHome := strings.CutPrefix(name, bot.HomeName+"/")
	among := func(patterns []string) bool {
		return isInHome && slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, inHome) // The patterns are our own.
			return matched
		})
	}
	switch secret := s.find([]byte(name)); {
	case secret != "":
		s.taken.LeftOut.add(path.Dir(name)+"/...", "its name holds "+secret)
	case among(s.host.Secrets):
		s.taken.LeftOut.add(name, "the host keeps credentials there")
	case among(s.host.Rebuildable):
		s.taken.Rebuildable.add(name, "the host makes it again")
	case tooLong(name):
		s.taken.LeftOut.add(name, "its path is too long or too deep")
	default:
		return false
	}
	return true
}

// examine fills it in, or says why it is left out.
func (s *survey) examine(ctx context.Context, dir *os.Root, name string, it *item) (why string, err error) {
	if it.info, err = dir.Lstat(name); err != nil {
		return "", err
	}
	var secret string
	switch it.info.Mode().Type() {
	case fs.ModeDir:
		inner, err := enter(dir, name, it.info)
		if err != nil {
			return "", err
		}
		defer inner.Close()
		names, err := namesIn(inner)
		if err == nil {
			it.inside, err = s.folder(ctx, inner, it.path+"/", names)
		}
		return "", err
	case fs.ModeSymlink:
		if it.target, err = dir.Readlink(name); len(it.target) > maxPathSize {
			return "its target is too long", nil
		}
		secret = s.find([]byte(it.target))
	case 0:
		if it.info.Size() > maxBytes-s.taken.Bytes {
			return "", errTooLarge()
		}
		if secret, err = s.search(ctx, dir, name, it.info); secret == "" {
			s.taken.Bytes += it.info.Size()
		}
	default:
		return "a FIFO, a socket or a device", nil
	}
	if secret != "" {
		return "it holds " + secret, nil
	}
	return "", err
}

func (s *survey) search(ctx context.Context, dir *os.Root, name string, seen fs.FileInfo) (secret string, err error) {
	file, err := open(dir, name, seen)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return search(untilDone{ctx, file}, s.buffer, s.find)
}

// search needs a buffer of the size of a window.
func search(r io.Reader, buffer []byte, find Finder) (string, error) {
	for kept := 0; ; kept = copy(buffer, buffer[window-overlap:]) {
		n, err := io.ReadFull(r, buffer[kept:])
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !ended {
			return "", err
		}
		if found := find(buffer[:kept+n]); found != "" || ended {
			return found, nil
		}
	}
}

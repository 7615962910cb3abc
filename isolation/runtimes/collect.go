package runtimes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/runtimes/internal/collect"
	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// collectorVersion goes up whenever a Source would give other files than before.
const collectorVersion = 1

const libraryPathName = "LD_LIBRARY_PATH"

// Collect copies an installed program into the store and opens the copy. While
// the stat data of its files is unchanged, the copy is found again without
// reading them.
func (s *Store) Collect(ctx context.Context, source Source) (*Runtime, error) {
	r, err := s.collect(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("collect %s: %w", source.Name, err)
	}
	return r, nil
}

func (s *Store) collect(ctx context.Context, source Source) (*Runtime, error) {
	request, err := source.request()
	if err != nil {
		return nil, err
	}
	memo := s.memoName(fmt.Appendf(nil, "%d %q %q", collectorVersion, source, request))
	if digest, stamps := readMemo(memo); collect.Unchanged(stamps) {
		if r, err := s.Get(digest); err == nil {
			return r, nil
		}
	}

	chosen, err := collect.Choose(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, link := range source.Links {
		if err := chosen.Files.Put(link.To, &tree.Node{Kind: tree.Link, Target: link.From}); err != nil {
			return nil, err
		}
	}
	work, err := s.newScratch()
	if err != nil {
		return nil, err
	}
	defer work.discard()
	chosen.Stamps.Settle(ctx)
	env := withLibraryPath(source.Env, chosen.LibraryDirs)
	digest, err := work.write(ctx, record{Name: source.Name, Version: source.Version, Entry: source.Entry, Env: env}, chosen.Files)
	if err != nil {
		return nil, err
	}
	stamps := chosen.Stamps.Encode()
	if !collect.Unchanged(stamps) {
		return nil, problem.Refused("its files changed while they were being copied").Hint("try again when its update has finished")
	}
	r, err := work.publish(digest)
	if err != nil {
		return nil, err
	}
	work.writeMemo(memo, digest, stamps)
	return r, nil
}

// writeMemo may fail: without its memo a runtime is only slower to find.
func (w *scratch) writeMemo(name, digest string, stamps []byte) {
	if os.WriteFile(w.path("memo"), append([]byte(digest+"\n"), stamps...), 0o600) == nil {
		_ = os.Rename(w.path("memo"), name)
	}
}

func (s *Store) memoName(key []byte) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s%x", sourcePrefix, sha256.Sum256(key)))
}

func readMemo(name string) (digest string, stamps []byte) {
	content, _ := os.ReadFile(name)
	line, stamps, _ := bytes.Cut(content, []byte("\n"))
	return string(line), stamps
}

func (s Source) request() (collect.Request, error) {
	var items []collect.Item
	for _, item := range slices.Concat(s.Programs, s.Trees, s.Links) {
		if !path.IsAbs(item.To) || path.Clean(item.To) != item.To || item.To == "/" {
			return collect.Request{}, problem.Input("%q is not a clean absolute path below the root", item.To)
		}
		if item.From == "" {
			return collect.Request{}, problem.Input("%s has no source", item.To)
		}
		from, err := filepath.Abs(item.From)
		if err != nil {
			return collect.Request{}, err
		}
		items = append(items, collect.Item{From: from, To: item.To})
	}
	n := len(s.Programs)
	return collect.Request{Programs: items[:n], Trees: items[n : n+len(s.Trees)], Skip: s.Skip, LibraryPath: os.Getenv(libraryPathName)}, nil
}

func withLibraryPath(env, dirs []string) []string {
	if len(dirs) == 0 {
		return env
	}
	env, list := slices.Clone(env), strings.Join(dirs, ":")
	for i, variable := range env {
		if strings.HasPrefix(variable, libraryPathName+"=") {
			env[i] += ":" + list
			return env
		}
	}
	return append(env, libraryPathName+"="+list)
}

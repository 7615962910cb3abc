package workcopy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/edit"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/spell"
	"github.com/sequester/sequester/isolation"
)

// Past one of these a change is refused as a whole.
const (
	maxFiles    = 20_000    // added, changed and deleted
	maxBytes    = 128 << 20 // of those added and changed
	maxNewPaths = 100_000   // beyond the commit's own, but for what lies in a dropped folder
	readTime    = 5 * time.Minute

	ignoreHint = "if they are build output, name them in the commit's .gitignore; otherwise split the task"
)

// ReadOut returns what the agent changed, which may be nothing. The agent's task must have returned.
func (c *Copy) ReadOut(ctx context.Context, sandbox *isolation.Sandbox) (*Change, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTime, problem.Refused("the sandbox did not hand it over within %v", readTime))
	defer cancel()
	change, err := c.readFrom(ctx, &server{call: sandbox.Call, chunk: min(sandbox.Declared().Limits.Output, 4<<20)})
	if err != nil {
		return nil, fmt.Errorf("read the change out: %w", cmp.Or(context.Cause(ctx), err))
	}
	return change, nil
}

// A reading is one pass over the agent's copy.
type reading struct {
	*Copy
	server  *server
	files   []edit.File
	bytes   int64
	present map[string]bool // the paths at which it has a file or a link
	frozen  map[string]bool // the paths at and below which the base stays as it is
	dropped []Note
}

func (c *Copy) readFrom(ctx context.Context, s *server) (*Change, error) {
	s.unclaimed = len(c.base) + maxNewPaths
	r := &reading{Copy: c, server: s, present: map[string]bool{}, frozen: map[string]bool{}}
	for level := []string{""}; len(level) > 0; {
		var err error
		if level, err = r.readLevel(ctx, level); err != nil {
			return nil, err
		}
	}
	for path, n := range c.base {
		if n.mode != folder && n.mode != edit.Submodule && !n.withheld && !r.present[path] && !covered(r.frozen, path) {
			r.files = append(r.files, edit.File{Path: path})
		}
	}
	if len(r.files) > maxFiles {
		return nil, errTooManyFiles()
	}
	slices.SortFunc(r.files, func(a, b edit.File) int { return cmp.Compare(a.Path, b.Path) })
	kept, faults, err := vet(c.base, r.files)
	if err != nil {
		return nil, err
	}
	for path, why := range faults {
		r.dropped = append(r.dropped, Note{path, why})
	}
	result, err := c.candidate.Amend(ctx, kept)
	if err != nil {
		return nil, err
	}
	// There may be many of the ignored, and they are the least surprising.
	slices.SortFunc(r.dropped, func(a, b Note) int { return cmp.Or(cmp.Compare(dullness(a), dullness(b)), byPath(a, b)) })
	shown := min(len(r.dropped), maxNotes)
	return &Change{
		Base: c.candidate.Commit, Tree: result.Tree, Content: result.Content, Files: result.Files,
		Dropped: r.dropped[:shown], MoreDropped: len(r.dropped) - shown,
	}, nil
}

func dullness(n Note) int {
	if n.Why == whyIgnored {
		return 1
	}
	return 0
}

func errTooManyFiles() error {
	return problem.Refused("the change has over %d files", maxFiles).Hint(ignoreHint)
}

// readLevel reads the folders of one depth, so that git is asked once about what is new in
// them. It returns those of the next depth.
func (r *reading) readLevel(ctx context.Context, folders []string) (next []string, err error) {
	var differing []entry
	var fresh []string
	for _, dir := range folders {
		entries, err := r.server.list(ctx, dir)
		if err != nil {
			return nil, err
		}
		if r.base.mode(dir) == edit.Submodule {
			if len(entries) > 0 {
				r.drop(entry{path: dir, mode: folder}, whySubmodule)
			}
			continue
		}
		for _, e := range entries {
			switch was := r.base[e.path]; {
			case e.path == ".git":
			case was != nil && was.withheld:
				r.drop(e, whyWithheld)
			case was != nil && e.mode == folder && (was.mode == folder || was.mode == edit.Submodule):
				next = append(next, e.path)
			case was != nil && e.mode == was.mode && e.sum == was.sum:
				r.present[e.path] = true
			case faultOf(e.path, e.mode) != "":
				r.drop(e, faultOf(e.path, e.mode))
			default:
				if differing = append(differing, e); was == nil || was.mode == folder || e.mode == folder {
					fresh = append(fresh, e.label())
				}
			}
		}
	}
	var ignored map[string]bool
	if len(fresh) > 0 {
		if ignored, err = r.candidate.Ignored(ctx, fresh); err != nil {
			return nil, err
		}
	}
	for _, e := range differing {
		switch {
		case ignored[e.label()]: // What it replaced is still deleted, as git would have it.
			r.dropped = append(r.dropped, Note{e.label(), whyIgnored})
		case e.mode == folder:
			next = append(next, e.path)
		default:
			if err := r.take(ctx, e); err != nil {
				return nil, err
			}
		}
	}
	return next, nil
}

func (r *reading) take(ctx context.Context, e entry) error {
	switch {
	case e.mode == special:
		r.drop(e, whySpecial)
		return nil
	case e.size > edit.MaxFileSize:
		r.drop(e, whyTooLarge)
		return nil
	case len(r.files) == maxFiles:
		return errTooManyFiles()
	}
	data, err := r.server.read(ctx, e)
	if err != nil {
		return err
	}
	var fault string
	if was := r.base[e.path]; was != nil && e.mode != edit.Link {
		data, fault = was.masks.lift(data)
	}
	if r.bytes += max(e.size, int64(len(data))); r.bytes > maxBytes {
		return problem.Refused("the changed files are over %d MiB together", maxBytes>>20).Hint(ignoreHint)
	}
	switch {
	case fault != "":
		r.drop(e, fault)
	case len(data) > edit.MaxFileSize:
		r.drop(e, whyTooLarge)
	default:
		r.files, r.present[e.path] = append(r.files, edit.File{Path: e.path, Mode: e.mode, Data: data}), true
	}
	return nil
}

func (r *reading) drop(e entry, why string) {
	r.frozen[e.path], r.dropped = true, append(r.dropped, Note{spell.Text(e.label()), why})
}

func (e entry) label() string {
	if e.mode == folder {
		return e.path + "/"
	}
	return e.path
}

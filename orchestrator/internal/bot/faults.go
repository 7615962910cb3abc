package bot

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
)

// reading is a declaration in the making, with all that is wrong with it so far.
type reading struct {
	*Declaration
	file   *yamlfile.File
	egress *yaml.Node
	// egressUnread keeps a fault there from looking like others too.
	egressUnread bool
	faults       []fault
}

type fault struct {
	line int
	err  error
}

// refuse notes a fault of the value that has a dotted name. A nil err is none.
func (r *reading) refuse(name string, err error) { r.refuseLine(r.line(name), err) }

func (r *reading) refuseLine(line int, err error) {
	if err != nil {
		r.faults = append(r.faults, fault{line, err})
	}
}

// line is that of the named value, or else of the nearest section around it.
func (r *reading) line(name string) int {
	for r.file.Lines[name] == 0 && name != "" {
		name = name[:max(strings.LastIndexAny(name, ".["), 0)]
	}
	return max(r.file.Lines[name], 1)
}

// egressLine follows keys, and then a list's member, as far into `egress` as they lead.
func (r *reading) egressLine(steps ...string) int {
	node, line := r.egress, r.line("egress")
	for _, step := range steps {
		i := slices.IndexFunc(node.Content, func(n *yaml.Node) bool {
			return strings.EqualFold(strings.TrimSuffix(n.Value, ":443"), strings.TrimSuffix(step, ":443"))
		})
		if i < 0 {
			break
		}
		line = node.Content[i].Line
		node = node.Content[min(i+1, len(node.Content)-1)]
	}
	return line
}

// result has a line of text for each fault, and so for each hint.
func (r *reading) result() (*Declaration, error) {
	if len(r.faults) == 0 {
		return r.Declaration, nil
	}
	slices.SortStableFunc(r.faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, f := range r.faults {
		lines = append(lines, safetext.Line(r.file.OnLine(f.line, f.err).Error()))
	}
	err := problem.Input("%s", strings.Join(lines, "\n"))
	for _, f := range r.faults {
		if hints := problem.Hints(f.err); len(hints) > 0 {
			err = err.Hint("line %d: %s", f.line, strings.Join(hints, "; "))
		}
	}
	return nil, err
}

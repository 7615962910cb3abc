package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sequester/sequester/broker/internal/jsontree"
)

// Substitutes holds the function calls that take the place of a reply's own,
// each under the id that the two share.
//
// A substitute is spelled afresh, never edited into the original: a member that
// this package does not know could repeat the original's name or input.
type Substitutes map[string]Call

// CheckSubstitute refuses a call that the API cannot carry as it is.
func (f *Format) CheckSubstitute(call Call) error {
	switch {
	case call.Name == "" || !utf8.ValidString(call.Name) || !utf8.ValidString(call.Namespace):
		return errors.New("its name is empty or not UTF-8")
	case call.Namespace != "" && !f.namespaces:
		return errors.New("this API has no namespaces")
	}
	if _, err := jsontree.Parse(call.Input); err != nil {
		return fmt.Errorf("its input is unusable: %w", err)
	}
	return nil
}

// Substitute rewrites a body that ReadReply has accepted.
func (f *Format) Substitute(body []byte, with Substitutes) ([]byte, error) {
	if len(with) == 0 {
		return body, nil
	}
	root, err := jsontree.Parse(body)
	if err != nil {
		return nil, err
	}
	f.substitute(with, root)
	return root.Bytes(), root.Err()
}

// Substitute rewrites the steps of a stream that has ended, from its first
// Calling step or earlier.
func (s *Stream) Substitute(steps []Step, with Substitutes) ([]Step, error) {
	if len(with) == 0 {
		return steps, nil
	}
	return rewriteSteps(steps, s.reader.rewriter(&s.Reply, with), func(step Step) bool { return step.Role == Calling || step.Role == Final })
}

func rewriteSteps(steps []Step, rewrite rewriter, concerns func(Step) bool) ([]Step, error) {
	rewritten := make([]Step, 0, len(steps))
	for _, step := range steps {
		if !concerns(step) || string(step.Event.Data) == chatEnd {
			rewritten = append(rewritten, step)
			continue
		}
		data, err := jsontree.Parse(step.Event.Data)
		if err != nil {
			return nil, err
		}
		rewritten = append(rewritten, rewrite(step, data)...)
		if err := data.Err(); err != nil {
			return nil, err
		}
	}
	return rewritten, nil
}

// rewriter returns what to send in place of a step, whose parsed data it gets.
type rewriter func(Step, *jsontree.Value) []Step

// edited returns the step with data as it now stands.
func (s Step) edited(data *jsontree.Value) []Step {
	s.Event.Data = data.Bytes()
	return []Step{s}
}

// respelled returns the step as a new event of this type.
func (s Step) respelled(kind string, data object) Step {
	data["type"] = kind
	s.Event.Name, s.Event.Data = kind, data.encode()
	return s
}

// object is JSON that the broker writes itself.
type object map[string]any

// keep copies those of v's named members that are there.
func (o object) keep(v *jsontree.Value, names ...string) object {
	for _, name := range names {
		if member := v.Get(name); member != nil {
			o[name] = json.RawMessage(member.Bytes())
		}
	}
	return o
}

func (o object) encode() []byte {
	data, err := json.Marshal(o)
	if err != nil {
		panic(fmt.Errorf("strings and parsed JSON always encode: %w", err))
	}
	return data
}

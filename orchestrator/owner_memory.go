package orchestrator

import (
	"cmp"
	"context"
	"io"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// Namespaces lists the memory, without its text.
func (o Owner) Namespaces(ctx context.Context) (*actor.Shelf, error) {
	return listMemory().run(ctx, o.ledger(), struct{}{})
}

func listMemory() errand[struct{}, actor.Shelf] {
	return ownerErrand("/v1/memory/list", "List the namespaces of memory", func(o *office, _ string, _ struct{}) (actor.Shelf, error) {
		memories, err := o.Memories()
		shelf := actor.Shelf{Namespaces: []actor.Shelved{}}
		for _, memory := range memories {
			shelf.Namespaces = append(shelf.Namespaces, shelved(memory))
		}
		return shelf, err
	})
}

func shelved(m actor.Memory) actor.Shelved {
	return actor.Shelved{Namespace: m.Namespace, Bytes: len(m.Content), Updated: m.Updated, By: m.By}
}

// Memory returns one namespace.
func (o Owner) Memory(ctx context.Context, namespace string) (*actor.Memory, error) {
	return getMemory().run(ctx, o.ledger(), actor.Namespaced{Namespace: namespace})
}

func getMemory() errand[actor.Namespaced, actor.Memory] {
	return ownerErrand("/v1/memory/get", "Read a namespace", func(o *office, _ string, in actor.Namespaced) (actor.Memory, error) {
		return o.Memory(in.Namespace)
	})
}

// PutMemory replaces a namespace's text, or with extend adds a line to it. The text is
// taken however an editor saved it.
func (o Owner) PutMemory(ctx context.Context, namespace string, text io.Reader, extend bool) (*actor.Shelved, error) {
	const mostSaved = 4*actor.MaxMemory + 2 // as UTF-16 with CRLF
	data, err := readUnlessDone(ctx, io.LimitReader(text, mostSaved+1))
	if err != nil {
		return nil, problem.Input("read the text: %w", err).Hint("name a regular file")
	}
	if len(data) > mostSaved {
		return nil, problem.Input("a namespace holds at most %d bytes", actor.MaxMemory).Hint("shorten the text, or use several namespaces")
	}
	content, err := home.DecodeUserText("the memory", data)
	if err != nil {
		return nil, err
	}
	return putMemory().run(ctx, o.ledger(), actor.Writing{Namespace: namespace, Content: content, Append: extend})
}

// readUnlessDone lets Ctrl-C end a wait for a terminal or a pipe.
func readUnlessDone(ctx context.Context, r io.Reader) ([]byte, error) {
	var data []byte
	read := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(r)
		read <- err
	}()
	select {
	case err := <-read:
		return data, cmp.Or(err, ctx.Err())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func putMemory() errand[actor.Writing, actor.Shelved] {
	return ownerErrand("/v1/memory/put", "Write a namespace", func(o *office, by string, in actor.Writing) (actor.Shelved, error) {
		if in.Content == "" { // As from a pipe that failed, which must not wipe what is there.
			return actor.Shelved{}, problem.Input("the text is empty").Hint("`sequester memory remove` removes a namespace")
		}
		if err := o.SetMemory(by, in.Namespace, in.Content, in.Append); err != nil {
			return actor.Shelved{}, err
		}
		memory, err := o.Memory(in.Namespace)
		return shelved(memory), err
	})
}

// DeleteMemory removes a namespace, and says what it was.
func (o Owner) DeleteMemory(ctx context.Context, namespace string) (*actor.Shelved, error) {
	return deleteMemory().run(ctx, o.ledger(), actor.Namespaced{Namespace: namespace})
}

func deleteMemory() errand[actor.Namespaced, actor.Shelved] {
	return ownerErrand("/v1/memory/remove", "Delete a namespace", func(o *office, by string, in actor.Namespaced) (actor.Shelved, error) {
		memory, err := o.Memory(in.Namespace)
		if err != nil {
			return actor.Shelved{}, err
		}
		return shelved(memory), o.SetMemory(by, in.Namespace, "", false)
	})
}

package wiredhook_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/adapters/internal/wiredhook"
)

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAHookThatGoesWrongDenies(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	ended, end := context.WithCancel(t.Context())
	end()
	for _, c := range []struct {
		ctx   context.Context
		stdin io.Reader
		why   string
	}{
		{t.Context(), strings.NewReader(`{"hook_event_name":"PreToolUse","tool_name":"Read"}`), "the hook failed: a bug"},
		{t.Context(), endless{}, "larger than 64 MiB"},
		{ended, silent, "context canceled"},
	} {
		answer := wiredhook.Answer(c.ctx, jsonhooks.Everyday{}, c.stdin, func() (wiredhook.Authority, error) { panic("a bug") })
		if answer.Code != 2 || !strings.Contains(answer.Stderr, c.why) {
			t.Errorf("%+v, want %q", answer, c.why)
		}
	}
}

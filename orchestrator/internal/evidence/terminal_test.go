package evidence

import (
	"testing"
	"time"
)

func TestAnyNumberOfTerminalsIsOneReason(t *testing.T) {
	e := approved()
	e.Terminals = []Terminal{{Requester: "a", Opened: time.Unix(0, 0)}, {Requester: "b"}, {Requester: "a"}}
	e.Judge()
	const want = "terminal_attached: the key a, the key b had 3 terminals in the sandbox, from 1970-01-01T00:00:00Z"
	if len(e.Reasons) != 1 || e.Reasons[0].String() != want {
		t.Errorf("got %v", e.Reasons)
	}
}

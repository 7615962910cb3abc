package device

import (
	"bufio"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/pty"
)

var someCheck = Request{Receipt: []byte("receipt")}

// scripted is a device that gives each request the next reply, and then repeats
// the last. A reply that begins with a space is the end of an answer.
func scripted(t *testing.T, replies ...string) Port {
	device, path := pty.Open(t)
	go func() {
		for lines, i := bufio.NewScanner(device), 0; lines.Scan(); i++ {
			reply := replies[min(i, len(replies)-1)]
			switch {
			case reply == "unplug":
				device.Close()
			case strings.HasPrefix(reply, " "):
				reply = answerLine(protocol + " " + strings.Fields(lines.Text())[1] + reply)
			}
			_, _ = device.WriteString(reply)
		}
	}()
	return Port{Path: path, Baud: 115200, Timeout: time.Minute}
}

func TestAskingOutlastsAResetAndANoisyLine(t *testing.T) {
	t.Parallel()
	answer, err := scripted(t, "ESP-ROM:esp32c3\r\n<seq", " error reason=damaged", " accepted installed=7").Ask(t.Context(), someCheck)
	if err != nil || answer.Outcome != Accepted || *answer.Installed != 7 || answer.Followed != nil {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestNoAnswerIsNoRefusal(t *testing.T) {
	for reply, c := range map[string]struct {
		timeout time.Duration
		want    string
	}{
		"":                              {time.Second, "nothing came at all"},
		"login: ":                       {3 * time.Second, "something else is talking"},
		" error reason=damaged":         {3 * time.Second, "got the request damaged"},
		" error reason=unknown-version": {time.Minute, "error unknown-version"},
		" ready":                        {time.Minute, "did not take the request"},
		"unplug":                        {time.Minute, "went away"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			port := scripted(t, reply)
			port.Timeout = c.timeout
			answer, err := port.Ask(t.Context(), someCheck)
			if err == nil || problem.IsInput(err) || answer.Outcome != "" || !strings.Contains(err.Error()+problem.Hints(err)[0], c.want) {
				t.Errorf("got %+v, %v, %q", answer, err, problem.Hints(err))
			}
		})
	}
}

func TestTimeoutHoldsWhileNothingTakesTheBytes(t *testing.T) {
	t.Parallel()
	_, path := pty.Open(t)
	_, err := Port{Path: path, Baud: 115200, Timeout: 200 * time.Millisecond}.Ask(t.Context(), Request{Receipt: make([]byte, 32_000)})
	if err == nil || !strings.Contains(err.Error(), "no answer") {
		t.Errorf("got %v", err)
	}
}

func TestBadPortsAreBadInput(t *testing.T) {
	_, path := pty.Open(t)
	file := t.TempDir() + "/file"
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, port := range []Port{
		{file, 115200, time.Second}, {file + ".absent", 115200, time.Second}, {os.DevNull, 115200, time.Second},
		{path, 0, time.Second}, {path, 115200, 0},
	} {
		if _, err := port.Ask(t.Context(), someCheck); !problem.IsInput(err) {
			t.Errorf("%+v gave %v", port, err)
		}
	}
}

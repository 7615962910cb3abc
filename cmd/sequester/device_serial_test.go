//go:build firmware

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sequester/sequester/internal/testkit/pty"
)

// powerOn starts a program under QEMU, and returns its UART.
func (v *vendor) powerOn(image string, options ...string) (rx io.Writer, tx *bufio.Reader) {
	v.Helper()
	qemu := exec.CommandContext(v.Context(), filepath.Join(firmwareDir, "serial/virt/run"), append([]string{image, "stdio"}, options...)...)
	qemu.Env, qemu.Stderr = []string{"PATH=" + os.Getenv("PATH")}, os.Stderr
	rx, err := qemu.StdinPipe()
	v.must(err)
	stdout, err := qemu.StdoutPipe()
	v.must(err)
	v.must(qemu.Start())
	v.Cleanup(func() { _ = qemu.Wait() })
	return rx, bufio.NewReader(stdout)
}

// board is the serial program at the end of a pseudo-terminal.
type board struct {
	*vendor
	port       string
	loseAnswer atomic.Bool
}

func (v *vendor) plugIn(image string) *board {
	rx, tx := v.powerOn(image)
	cable, port := pty.Open(v)
	b := &board{vendor: v, port: port}
	go io.Copy(rx, cable) //nolint:errcheck // ends with the test
	go func() {
		for lines := bufio.NewScanner(tx); lines.Scan(); {
			if !b.loseAnswer.Swap(false) {
				fmt.Fprint(cable, "ESP-ROM:esp32c3\x00\x1b[2J<", lines.Text(), "\r\n")
			}
		}
	}()
	return b
}

func (b *board) device(code int, args ...string) string {
	b.Helper()
	return b.run(code, append([]string{"device", "--port", b.port, "--timeout", "1m"}, args...)...)
}

// judges sends a receipt, and demands this reason for a refusal, or "" for none,
// and that the device then has `installed`.
func (b *board) judges(reason string, installed build, args ...string) {
	b.Helper()
	var answer struct {
		Accepted bool
		Reason   string
		Index    uint64 `json:"installed_entry"`
		Size     uint64 `json:"followed_size"`
	}
	printed := b.device(min(len(reason), 1), append([]string{"send", "--json"}, args...)...)
	b.must(json.Unmarshal([]byte(printed), &answer))
	if answer.Accepted != (reason == "") || answer.Reason != reason || answer.Index != installed.index || answer.Size != installed.size {
		b.Errorf("%v: want %q with %+v, got %s", args, reason, installed, printed)
	}
}

func TestFirmwareAnswersOnTheSerialPort(t *testing.T) {
	v := newVendor(t)
	out := v.make("serial")
	image := filepath.Join(out, "virt.bin")
	v1, v2 := v.release([]byte("one")), v.release([]byte("two"))

	t.Run("receipts", func(t *testing.T) {
		v.commit("add.py", "def add(a, b):\n    return b + a\n")
		otherPolicy := v.releaseOf(v.authorizes("--model", "another"), []byte("one"))
		v.commit("add.py", "def add(a, b):\n    return 0\n")
		v.model(submits(submission("reject", finding("blocker", 2, "return 0"))))
		var rejected outcome
		v.must(json.Unmarshal([]byte(v.startReview().exits(1)), &rejected))
		v.repo.Git("remote", "add", "origin", "https://example.com/acme/fan")
		v.model(approves)
		v.commit("add.py", "def add(a, b):\n    return sum((a, b))\n")
		otherRepo := v.releaseOf(v.authorizes(), []byte("one"))
		forged := v.newFile(strings.Replace(v.read(v1.receipt), fmt.Sprint("\nindex ", v1.index), fmt.Sprint("\nindex ", v1.index-1), 1))

		b, nothing := v.in(t).plugIn(image), build{}
		b.wantIn(b.device(0, "status"), "Installed  nothing", "Followed   nothing")
		b.judges("", nothing, v2.receipt)
		b.judges("wrong-image", nothing, v1.receipt, "--artifact", v2.image)
		b.judges("wrong-image", nothing, v.approved.Receipt)
		b.judges("not-authorized", nothing, rejected.Receipt, "--artifact", v1.image)
		b.judges("wrong-policy", nothing, otherPolicy.receipt, "--artifact", v1.image)
		b.judges("wrong-repo", nothing, otherRepo.receipt, "--artifact", v1.image)
		b.judges("unknown-log", nothing, absolute(t, "../../ledger/receipt/testdata/receipt.tlog-proof"))
		b.judges("bad-proof", nothing, forged, "--artifact", v1.image)
		b.judges("malformed", nothing, v1.image)

		b.loseAnswer.Store(true)
		b.judges("", v1, v1.receipt, "--artifact", v1.image)
		b.judges("rollback", v1, v1.receipt, "--artifact", v1.image)
		b.wantIn(b.device(1, "send", v2.receipt), "Refused: needs-consistency", "ledger consistency")
		b.judges("stale", v1, v2.receipt, "--artifact", v2.image, "--consistency", b.consistency(v1, otherRepo))
		b.judges("", v2, v2.receipt, "--artifact", v2.image, "--consistency", b.consistency(v1, v2))
		b.judges("rollback", v2, v1.receipt, "--artifact", v1.image)
		b.wantIn(b.device(0, "status", "--json"), fmt.Sprintf(`"installed_entry": %d`, v2.index), fmt.Sprintf(`"followed_size": %d`, v2.size))
	})

	t.Run("framing", func(t *testing.T) { v.in(t).checkFraming(image, v1) })
	t.Run("images", func(t *testing.T) { v.in(t).checkImages(out, 48<<10) })

	t.Run("no device", func(t *testing.T) {
		_, port := pty.Open(t)
		v.in(t).start("device", "send", v1.receipt, "--port", port, "--timeout", "100ms").refuses(3, "no answer")
	})
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func framed(start, body string) string {
	return fmt.Sprintf("%s%s %08x\r\n", start, body, crc32.ChecksumIEEE([]byte(body)))
}

// checkFraming follows each input with a sound request, so that an answer too
// many or too few shows at once.
func (v *vendor) checkFraming(image string, released build) {
	const head, limit = "sequester/1 0000000a ", 64 << 10
	request := func(rest string) string { return framed(">", head+rest) }
	check := fmt.Sprintf("check receipt=%x", v.read(released.receipt))
	longest := strings.Repeat("x", limit-len(head)-len(" 01234567"))
	garbage := make([]byte, 5000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(garbage)

	rx, tx := v.powerOn(image)
	for _, c := range []struct{ name, input, answer string }{
		{"garbage", string(garbage), ""},
		{"empty lines", "\n\r\n>\n> \n>sequester/1\n", ""},
		{"an answer", framed("<", head+"ready"), ""},
		{"a bad id", framed(">", "sequester/1 0000000G status"), ""},
		{"half a request", request(check)[:900], ""},
		{"a sound request", request(check), "accepted"},
		{"a lost byte", strings.Replace(request(check), "=63", "=6", 1), "error reason=damaged"},
		{"no checksum", ">" + head + "\n", "error reason=damaged"},
		{"the longest line", request(longest), "error reason=bad-request"},
		{"a byte more", request(longest + "x"), "error reason=too-long"},
		{"a later version", framed(">", "sequester/2 0000000a status"), "error reason=unknown-version"},
		{"an unknown field", request(check + " force=01"), "error reason=bad-request"},
		{"a field twice", request(check + " receipt=00"), "error reason=bad-request"},
		{"a short digest", request(check + " artifact=00"), "error reason=bad-request"},
		{"half a byte", request(check + "0"), "error reason=bad-request"},
		{"not hex", request(check + "0g"), "error reason=bad-request"},
		{"no receipt", request("check"), "error reason=bad-request"},
		{"an empty receipt", request("check receipt="), "refused reason=malformed"},
	} {
		_, err := io.WriteString(rx, c.input+framed(">", "sequester/1 0000000b status"))
		v.must(err)
		want := []string{framed("<", "sequester/1 0000000b ready")}
		if c.answer != "" {
			want = []string{framed("<", head+c.answer), want[0]}
		}
		for _, line := range want {
			if got, err := tx.ReadString('\n'); got != line {
				v.Fatalf("%s: got %q, %v, want %q", c.name, got, err, line)
			}
		}
	}
}

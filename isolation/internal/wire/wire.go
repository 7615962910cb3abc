// Package wire is the protocol between a sandbox's init and the process that
// launched it. It runs over a Unix socket pair. A frame is one byte of Kind, a
// big-endian 32-bit length, and that many bytes.
//
//	launcher                init
//	Setup         ->                 builds the root if asked to; confines itself
//	              <-        Hello    with a pidfd of itself, the door and the ports
//	Environment   ->
//	              <-        Ready
//	Call, Input   ->                 runs the task
//	Interrupt     ->                 (optional) ends the task's context
//	Terminal      ->                 (optional) starts a shell's starter
//	              <-        Result or Failure
//
// The last four steps repeat. The init exits when the socket closes.
//
// Terminal comes with three descriptors: the slave of a PTY, a socket that the
// starter gets as its own channel, and the lifeline, a pipe that the init closes
// when the task ends, before it kills the shell.
//
//	launcher                starter
//	Shell         ->                 takes the mark of a terminal's process
//	              <-        Ready    becomes the shell, which closes the socket
//	              <-        Failure  (only if it could not)
package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sequester/sequester/isolation/internal/layout"
)

// ChannelFD is the descriptor at which the init finds its end of the socket.
const ChannelFD = 3

// Kind says what a frame holds.
type Kind byte

// The kinds of frame. Call holds a task's name, Input and Result its bytes, and
// Ready, Interrupt and Terminal nothing. The rest hold the JSON of the type that is named after them.
const (
	KindSetup Kind = iota + 1
	KindHello
	KindEnvironment
	KindReady
	KindCall
	KindInput
	KindResult
	KindFailure
	KindInterrupt
	KindTerminal
	KindShell
)

// Setup tells the init how to confine itself.
type Setup struct {
	Spec       Spec
	BuildRoot  bool // the backend made the namespaces and left them empty
	SettleProc bool // the backend left a /proc that is not the init's own
	OwnKernel  bool // the init runs on another kernel, so Hello comes with no descriptor
	Grants     []layout.Grant
	Ports      []uint16
	Filter     []byte // an array of struct sock_filter
}

// Spec is the part of a runtime spec that the init applies. JSON takes longer to learn
// the whole of that type than the init does to confine itself.
type Spec struct {
	Hostname, Cwd string
	Namespaces    []specs.LinuxNamespace
	Mounts        []specs.Mount
	ReadOnlyRoot  bool
	Rlimits       []specs.POSIXRlimit
	Capabilities  []string // those that are kept
}

// SpecOf returns the init's part of spec.
func SpecOf(spec *specs.Spec) Spec {
	return Spec{
		Hostname: spec.Hostname, Cwd: spec.Process.Cwd, Namespaces: spec.Linux.Namespaces, Mounts: spec.Mounts,
		ReadOnlyRoot: spec.Root.Readonly, Rlimits: spec.Process.Rlimits, Capabilities: spec.Process.Capabilities.Permitted,
	}
}

// Hello says that the init has confined itself.
type Hello struct{ Landlock int }

// Environment replaces the variables that the init needed in order to start.
type Environment struct {
	Unset, Set []string
	// TasksApart asks that tasks be kept from looking into a terminal's processes.
	TasksApart bool
}

// Shell is what a terminal runs: the first of Commands whose program exists.
type Shell struct {
	Commands [][]string
	Env      []string
}

// Failure is a task's error.
type Failure struct {
	Message string
	Limit   Limit // the limit that the error points to, if any
}

// Limit names one of a sandbox's limits.
type Limit string

// The limits of a sandbox.
const (
	Time      Limit = "time"
	Memory    Limit = "memory"
	Output    Limit = "output"
	Disk      Limit = "disk"
	Processes Limit = "process"
)

const (
	// MaxPayload is the most that a frame can hold.
	MaxPayload = math.MaxInt32
	// MaxMessage is the longest Failure.Message.
	MaxMessage = 4 << 10
	// maxControl bounds a Hello or a Failure. JSON can take six bytes for one.
	maxControl = 8 * MaxMessage
	headerSize = 5
)

// ErrTooLarge means that a frame announced more bytes than its reader accepts.
var ErrTooLarge = errors.New("frame too large")

// Write sends one frame.
func Write(w io.Writer, kind Kind, payload []byte) error {
	if len(payload) > MaxPayload {
		return ErrTooLarge
	}
	frame := binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload)))
	_, err := w.Write(append(frame, payload...))
	return err
}

// WriteJSON sends one frame that holds message.
func WriteJSON[T Setup | Hello | Environment | Failure | Shell](w io.Writer, kind Kind, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return Write(w, kind, payload)
}

// Read returns the next frame, and reads no byte past it. The frame may hold
// limit bytes, unless it is a Hello or a Failure, which have a small limit of
// their own. Memory is spent as bytes arrive, not as they are announced.
func Read(r io.Reader, limit int64) (Kind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	kind, size := Kind(header[0]), int64(binary.BigEndian.Uint32(header[1:]))
	if kind == KindHello || kind == KindFailure {
		limit = maxControl
	}
	if size > limit {
		return kind, nil, ErrTooLarge
	}
	var payload bytes.Buffer
	if _, err := io.CopyN(&payload, r, size); errors.Is(err, io.EOF) {
		return kind, nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return kind, nil, err
	}
	return kind, payload.Bytes(), nil
}

// Expect is Read for a frame that must be of the given kind.
func Expect(r io.Reader, want Kind, limit int64) ([]byte, error) {
	kind, payload, err := Read(r, limit)
	if err == nil && kind != want {
		return nil, fmt.Errorf("got a frame of kind %d in place of %d", kind, want)
	}
	return payload, err
}

// ExpectJSON is Expect for a frame that holds a T.
func ExpectJSON[T Setup | Hello | Environment | Shell](r io.Reader, want Kind, limit int64) (T, error) {
	var message T
	payload, err := Expect(r, want, limit)
	if err == nil {
		err = json.Unmarshal(payload, &message)
	}
	return message, err
}

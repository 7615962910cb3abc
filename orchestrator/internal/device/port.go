package device

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"go.bug.st/serial"

	"github.com/sequester/sequester/internal/problem"
)

const (
	maxBaud = 20_000_000
	// thinkingTime is how long a device gets before it is asked again.
	thinkingTime = time.Second
	readInterval = 50 * time.Millisecond
)

// Port says how to reach a device.
type Port struct {
	Path    string
	Baud    int
	Timeout time.Duration
}

// Ask sends a request, again and again if need be, until the device has answered
// it or the time is up. A refusal is an answer.
func (p Port) Ask(ctx context.Context, request Message) (Answer, error) {
	id := newID()
	frame, err := request.frame(id)
	if err != nil {
		return Answer{}, err
	}
	port, err := p.open()
	if err != nil {
		return Answer{}, err
	}
	stopped := make(chan struct{})
	defer hangUp(port, stopped)
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()

	const bitsPerByte = 10
	transmission := time.Duration(len(frame)*bitsPerByte) * time.Second / time.Duration(p.Baud)
	go func() {
		defer close(stopped)
		repeat(ctx, port, frame, transmission+thinkingTime)
	}()
	return p.await(ctx, port, request, id)
}

// hangUp lets the sender stop first, so that it starts no write on a closed
// descriptor. One that is stuck within a write is left behind.
func hangUp(port serial.Port, stopped <-chan struct{}) {
	select {
	case <-stopped:
	case <-time.After(thinkingTime):
	}
	_ = port.ResetOutputBuffer() // or closing waits for it to drain
	_ = port.Close()
}

func newID() string {
	var id [4]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// open leaves DTR and RTS as the kernel sets them, both asserted. A board with
// the usual auto-reset circuit is reset whenever RTS is asserted alone.
func (p Port) open() (serial.Port, error) {
	switch info, err := os.Stat(p.Path); {
	case p.Baud < 1 || p.Baud > maxBaud:
		return nil, problem.Input("%d is not a baud rate", p.Baud).Hint("an ESP32's ROM sets 115200")
	case p.Timeout <= 0:
		return nil, problem.Input("the timeout %s leaves no time to answer", p.Timeout).Hint("pass one such as 15s")
	case err != nil:
		return nil, notAPort(err)
	case info.Mode()&fs.ModeCharDevice == 0:
		return nil, notAPort(errors.New(p.Path + " is not a serial port"))
	}
	port, err := serial.Open(p.Path, &serial.Mode{BaudRate: p.Baud})
	if err == nil {
		return port, nil
	}
	if known, ok := errors.AsType[*serial.PortError](err); ok {
		switch known.Code() {
		case serial.PortBusy:
			return nil, problem.Refused("another program has %s open", p.Path).Hint("close the serial monitor")
		case serial.PermissionDenied:
			return nil, problem.Refused("no permission to open %s", p.Path).Hint("join the group that owns it, often dialout")
		}
	}
	return nil, notAPort(&fs.PathError{Op: "open", Path: p.Path, Err: err})
}

func notAPort(err error) error {
	return problem.Input("%w", err).Hint("a board is usually /dev/ttyUSB0 or /dev/ttyACM0, or on a Mac /dev/cu.*")
}

// repeat runs apart from the reader, as a write blocks while nothing takes the
// bytes. A port that fails to write fails to read as well, and is reported there.
func repeat(ctx context.Context, port io.Writer, frame []byte, interval time.Duration) {
	for ctx.Err() == nil {
		_, _ = port.Write(frame)
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

func (p Port) await(ctx context.Context, port serial.Port, request Message, id string) (Answer, error) {
	if err := port.SetReadTimeout(readInterval); err != nil {
		return Answer{}, err
	}
	scanner, buffer := answerScanner{id: id}, make([]byte, 4096)
	heard, damaged := false, false
	for ctx.Err() == nil {
		n, err := port.Read(buffer)
		if err != nil {
			return Answer{}, problem.Refused("%s went away before the device answered: %w", p.Path, err).Hint("check the cable, and send again")
		}
		heard = heard || n > 0
		for _, b := range buffer[:n] {
			switch answer, ok := scanner.feed(b); {
			case !ok:
			case request.takes(answer.Outcome):
				return answer, nil
			case answer.Outcome == failed && answer.Reason == "damaged":
				damaged = true
			default:
				return Answer{}, problem.Refused("the device did not take the request, and said: %s %s", answer.Outcome, answer.Reason).
					Hint("`device send` needs firmware/serial, and `device pair` and `device ask` need firmware/permit, of the same release as this command")
			}
		}
	}
	return Answer{}, p.unanswered(heard, damaged)
}

func (p Port) unanswered(heard, damaged bool) error {
	err := problem.Refused("no answer from %s within %s", p.Path, p.Timeout)
	switch {
	case damaged:
		return err.Hint("the device got the request damaged; check the cable")
	case heard:
		return err.Hint("something else is talking there; check --baud, and that the board runs the serial program")
	}
	return err.Hint("nothing came at all; check the port, and reset the board in case it waits to be flashed")
}

// Package hook is the program that an outside Task Host runs at each event. It
// passes the event to the door and prints the answer, and on any error it denies.
//
// It runs from init, and imports almost nothing, so that Go starts it before
// most of this binary's other packages: a hook runs twice for each tool call.
package hook

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	// Path is the name under which the binary is the hook.
	Path = "/sequester/hook"
	// Patience is how long the hook waits for its input and for the door.
	Patience = 10 * time.Second

	// WorkPath is its name in a workshop.
	WorkPath = "/sequester/work-hook"
	// WorkPatience covers a call that is held for the owner.
	WorkPatience = 270 * time.Second

	// A test holds these to the door's own constants, which cost too much to import.
	doorPort = 8787
	route    = "/sequester/v1/hook"

	shellPath = "/bin/sh"

	maxBytes = 8 << 20
	denied   = 2 // the exit code that every host takes for a refusal
)

func init() {
	switch {
	case len(os.Args) == 0:
	case os.Args[0] == Path:
		os.Exit(run(doorPort, Patience, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	case os.Args[0] == WorkPath:
		os.Exit(run(doorPort, WorkPatience, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	case os.Args[0] == shellPath || os.Args[0] == "sh":
		standInForShell(os.Args[1:])
	}
}

// standInForShell serves a host that starts its hooks with sh -c.
func standInForShell(args []string) {
	if len(args) == 2 && (args[0] == "-c" || args[0] == "-lc") && args[1] == Path {
		if isSameFile(shellPath, Path) { // Starting it would only repeat this process's start.
			os.Exit(run(doorPort, Patience, nil, os.Stdin, os.Stdout, os.Stderr))
		}
		_ = syscall.Exec(Path, []string{Path}, nil) // It returns only to fail.
	}
	_, _ = io.WriteString(os.Stderr, "sequester: this sandbox has no shell, and the hook did not start\n")
	os.Exit(denied)
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

type answer struct {
	code   int
	stdout []byte
	err    error
}

// run returns the exit code. args may hold what to print if the door fails.
func run(port int, patience time.Duration, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	answered := make(chan answer, 1)
	go func() { answered <- ask(port, stdin) }()
	var a answer
	select {
	case a = <-answered:
	case <-time.After(patience):
		a.err = errors.New("no answer in time")
	}

	reason := "the gate denied this"
	if len(a.stdout) > 0 { // After a denial's exit code, Codex shows its model only stderr.
		reason += ": " + string(bytes.TrimSpace(a.stdout))
	}
	if a.err != nil {
		a.code, a.stdout, reason = denied, nil, "the gate cannot be asked: "+a.err.Error()
		if len(args) > 0 {
			a.stdout = []byte(args[0])
		}
	}
	if _, err := stdout.Write(a.stdout); err != nil || a.code != 0 {
		_, _ = io.WriteString(stderr, "sequester: "+reason+"\n")
		return denied
	}
	return 0
}

func ask(port int, stdin io.Reader) answer {
	event, err := io.ReadAll(io.LimitReader(stdin, maxBytes+1))
	if err != nil || len(event) > maxBytes {
		return answer{err: errors.New("the event is unreadable or too large")}
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return answer{err: err}
	}
	door := os.NewFile(uintptr(fd), "the door")
	defer door.Close()
	if err := syscall.Connect(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil {
		return answer{err: err}
	}
	head := "POST " + route + " HTTP/1.0\r\nContent-Length: " + strconv.Itoa(len(event)) + "\r\n\r\n"
	if _, err := door.Write(append([]byte(head), event...)); err != nil {
		return answer{err: err}
	}
	reply, err := io.ReadAll(io.LimitReader(door, maxBytes))
	if err != nil {
		return answer{err: err}
	}
	return parse(reply)
}

func parse(reply []byte) answer {
	_, body, _ := bytes.Cut(reply, []byte("\r\n\r\n"))
	body, whole := bytes.CutSuffix(body, []byte{0})
	if !bytes.HasPrefix(reply, []byte("HTTP/1.0 200 ")) || !whole || len(body) == 0 {
		return answer{err: errors.New("the gate is shut")}
	}
	if body[0] != '0' {
		return answer{code: denied, stdout: body[1:]}
	}
	return answer{stdout: body[1:]}
}

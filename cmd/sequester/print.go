package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// printError prints one message and its cure. Both may quote untrusted text.
func printError(err error) {
	hints := problem.Hints(err)
	if len(hints) == 0 && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		hints = []string{"free some space and run the command again; nothing that was recorded is lost"}
	}
	if errors.Is(err, syscall.EMFILE) {
		hints = []string{"raise the limit on open files: ulimit -n 1024"}
	}
	label := "sequester:"
	for _, line := range slices.Compact(safetext.Lines(err.Error())) { // Joined errors have a line each.
		fmt.Fprintln(os.Stderr, label, line)
		label = "  also:"
	}
	for _, hint := range hints {
		fmt.Fprintln(os.Stderr, "  hint:", safetext.Line(hint))
	}
}

func printNote(text string) { fmt.Fprintln(os.Stderr, "sequester:", safetext.Line(text)) }

func printWaiting() { printNote("another sequester is using the ledger; waiting for its turn to end") }

// printOut fails when the answer did not arrive, as on a full disk.
func printOut(data []byte) error {
	_, err := os.Stdout.Write(data)
	return err
}

func printLine(text string) error { return printOut([]byte(safetext.Line(text) + "\n")) }

func printLines(lines ...string) error {
	for _, line := range lines {
		if err := printLine(line); err != nil {
			return err
		}
	}
	return nil
}

func printJSON[T any](v T) error {
	data, err := safetext.JSON(v)
	if err != nil {
		return err
	}
	return printOut(data)
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func useColour() bool { return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" }

// progress keeps one line of status on a terminal, and is silent elsewhere.
type progress struct {
	mu      sync.Mutex
	enabled bool
}

const eraseLine = "\r\x1b[K"

func newProgress() *progress { return &progress{enabled: isTerminal(os.Stderr)} }

func (p *progress) show(step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.enabled {
		fmt.Fprint(os.Stderr, eraseLine, safetext.Clip(safetext.Line(step), 70))
	}
}

func (p *progress) waiting() {
	p.show("")
	printWaiting()
}

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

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

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func useColour() bool { return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" }

// printAside keeps standard output for a script.
func printAside(lines ...string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(os.Stderr, safetext.Line(line)); err != nil {
			return err
		}
	}
	return nil
}

// printRows prints columns of untrusted text.
func printRows(rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return printOut([]byte(trimmed.String()))
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func counted(n uint64, noun string) string {
	switch stem, endsInY := strings.CutSuffix(noun, "y"); {
	case n == 1:
		return "1 " + noun
	case endsInY:
		return fmt.Sprintf("%d %sies", n, stem)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// prefixed returns the lines, each after a prefix.
func prefixed(prefix string, lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = prefix + line
	}
	return out
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

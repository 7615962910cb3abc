package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

func memoryCommand() *cobra.Command {
	return listingGroup("memory", "Read and write what agents remember, by namespace", memoryListCommand,
		memoryGetCommand(), memoryPutCommand(), memoryRemoveCommand())
}

func memoryListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the namespaces", Args: cobra.NoArgs, Example: "  sequester memory list"}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, _ []string) (*actor.Shelf, error) {
		return owner.Namespaces(ctx)
	}, func(shelf *actor.Shelf) error {
		if len(shelf.Namespaces) == 0 {
			printNote("there is no memory; write some with `sequester memory put NAMESPACE TEXT`")
			return nil
		}
		rows := [][]string{{"NAMESPACE", "BYTES", "WRITTEN", "BY"}}
		for _, n := range shelf.Namespaces {
			writer := n.By
			if caller, isOwner := strings.CutPrefix(n.By, "owner:"); isOwner {
				writer = tellOwner(caller)
			}
			rows = append(rows, []string{n.Namespace, strconv.Itoa(n.Bytes), localTime(n.Updated), writer})
		}
		return printRows(rows)
	})
}

func memoryGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get NAMESPACE", Short: "Print a namespace's text", Args: cobra.ExactArgs(1),
		Long:    "Print a namespace's text. An agent may have written it, so controls and invisible\ncharacters are shown as escapes; --json has the exact text.",
		Example: "  sequester memory get travel",
	}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Memory, error) {
		return owner.Memory(ctx, args[0])
	}, func(memory *actor.Memory) error {
		var text strings.Builder
		for line := range strings.SplitSeq(strings.TrimSuffix(memory.Content, "\n"), "\n") {
			text.WriteString(lineWithTabs(line) + "\n")
		}
		return printOut([]byte(text.String()))
	})
}

// lineWithTabs is safetext.Line for text that may be edited and put back.
func lineWithTabs(line string) string {
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		cells[i] = safetext.Line(cell)
	}
	return strings.Join(cells, "\t")
}

func memoryPutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "put NAMESPACE [TEXT]", Short: "Write a namespace, from the argument, a file or standard input", Args: cobra.RangeArgs(1, 2),
		Example: `  sequester memory put travel "Prefers the aisle seat."
  sequester memory put travel --append --file trips.md`,
	}
	path := cmd.Flags().String("file", "", "take the text from this `FILE`")
	extend := cmd.Flags().Bool("append", false, "add it as a new line, and keep what is there")
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Shelved, error) {
		text, err := openMemoryText(args[1:], *path)
		if err != nil {
			return nil, err
		}
		defer text.Close()
		return owner.PutMemory(ctx, args[0], text, *extend)
	}, func(n *actor.Shelved) error {
		return printLine(fmt.Sprintf("Saved: %s holds %d bytes.", n.Namespace, n.Bytes))
	})
}

func openMemoryText(given []string, path string) (io.ReadCloser, error) {
	switch {
	case len(given) > 0 && path != "":
		return nil, problem.Input("both a text and a file are given").Hint("give one of them")
	case len(given) > 0 && given[0] != "-":
		return io.NopCloser(strings.NewReader(given[0])), nil
	case path != "" && path != "-":
		file, err := os.Open(path)
		if err != nil {
			return nil, problem.Input("read the text: %w", err).Hint("check the path and its permissions")
		}
		return file, nil
	case isTerminal(os.Stdin):
		printNote("type the text, and end it with Ctrl-D")
	}
	return os.Stdin, nil
}

func memoryRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAMESPACE", Short: "Delete a namespace", Args: cobra.ExactArgs(1), Example: "  sequester memory remove travel"}
	return askAsOwner(cmd, func(ctx context.Context, owner orchestrator.Owner, args []string) (*actor.Shelved, error) {
		return owner.DeleteMemory(ctx, args[0])
	}, func(n *actor.Shelved) error {
		return printLine(fmt.Sprintf("Removed %s, which held %d bytes.", n.Namespace, n.Bytes))
	})
}

package adapters

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sequester/sequester/adapters/internal/builtin"
	"github.com/sequester/sequester/adapters/internal/checks"
	"github.com/sequester/sequester/adapters/internal/doorclient"
	"github.com/sequester/sequester/adapters/internal/host"
	"github.com/sequester/sequester/adapters/internal/mcpserver"
	"github.com/sequester/sequester/adapters/internal/program"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/isolation"
)

const (
	programTask = "program"
	workTask    = "work"
)

// Tasks returns the parts of the Task Hosts that run inside a sandbox. Checks
// takes no input and returns its findings as JSON, and Builtin takes its brief as
// JSON. A model's host returns nothing, as its verdict travels through the broker.
func Tasks() map[string]isolation.Task {
	return map[string]isolation.Task{
		Checks: func(context.Context, []byte) ([]byte, error) {
			findings, err := checks.Run(review.PacketDir)
			if err != nil {
				return nil, err
			}
			return json.Marshal(findings)
		},
		Builtin: taking(func(ctx context.Context, brief review.Brief) error {
			return builtin.Run(ctx, brief, os.DirFS("/"))
		}),
		programTask: taking(program.Run),
		workTask: func(ctx context.Context, encoded []byte) ([]byte, error) {
			var shift program.Shift
			if err := json.Unmarshal(encoded, &shift); err != nil {
				return nil, err
			}
			program.LinkDescriptors()
			return program.Work(ctx, shift)
		},
	}
}

func taking[Input any](run func(context.Context, Input) error) isolation.Task {
	return func(ctx context.Context, encoded []byte) ([]byte, error) {
		var input Input
		if err := json.Unmarshal(encoded, &input); err != nil {
			return nil, err
		}
		return nil, run(ctx, input)
	}
}

// ServeTools returns at once, unless an outside Task Host has started this
// executable as its tool server. Then it serves and never returns.
func ServeTools() {
	if len(os.Args) == 0 || os.Args[0] != host.ToolServer {
		return
	}
	if slices.Contains(os.Args, host.JoinGroup) {
		if group, err := syscall.Getpgid(os.Getppid()); err == nil {
			_ = syscall.Setpgid(0, group) // A failure costs only time.
		}
	}
	door := doorclient.New("http://" + isolation.DoorAddress)
	if err := mcpserver.Serve(context.Background(), &mcp.StdioTransport{}, door, os.DirFS("/")); err != nil {
		fmt.Fprintln(os.Stderr, "sequester: serve the review tools:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

package program

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	maxLastWords = 64 << 10
	// grace is how long a host has to end by itself.
	grace = 20 * time.Second
)

// Shift is a Launch in a workshop. The host has the sandbox's environment.
type Shift struct {
	Launch
	Dir string
	// Stale are patterns of files to remove first.
	Stale []string
	// Gateway has it print to the sandbox's output, and leave no last words.
	Gateway bool
}

// Work returns the end of what the host printed. When ctx ends, it asks the host to stop.
func Work(ctx context.Context, shift Shift) ([]byte, error) {
	for _, pattern := range shift.Stale {
		names, _ := filepath.Glob(pattern) // The patterns are sound.
		for _, name := range names {
			if err := os.RemoveAll(name); err != nil {
				return nil, err
			}
		}
	}
	if err := write(shift.Files); err != nil {
		return nil, err
	}
	words, complaint := tail{limit: maxLastWords}, tail{limit: maxComplaint}
	cmd := exec.CommandContext(ctx, shift.Argv[0], shift.Argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = shift.Dir, strings.NewReader(shift.Stdin), &words, &complaint
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 100 * time.Millisecond // A child that holds the output is the init's to kill.
	if shift.Gateway {
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stdout, os.Stderr, grace
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) } // To Hermes, SIGTERM is an accident.
	}
	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return []byte(words.String()), nil
	case shift.Gateway && ctx.Err() != nil:
		return nil, nil //nolint:nilerr // It was asked to end.
	case shift.Gateway:
		return nil, fmt.Errorf("the gateway ended: %w", err)
	default:
		_, _ = complaint.Write(words.text) // Some hosts fail on stdout.
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(shift.Argv[0]), err, complaint)
	}
}

// LinkDescriptors gives a workshop's /dev the names by which scripts reach their own
// descriptors. They exist already after an earlier task.
func LinkDescriptors() {
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		_ = os.Symlink("/proc/self/fd"+target, "/dev/"+name)
	}
}

// Package program starts an outside Task Host, from within the sandbox.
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

	"github.com/sequester/sequester/adapters/internal/host"
)

const maxComplaint = 1000

// Launch is all that is needed to start it.
type Launch struct {
	Argv, Env []string
	Stdin     string
	// Files are written first.
	Files []host.File
}

// Run waits for the program to end. Its output is not believed, and serves only
// to explain a failure.
func Run(ctx context.Context, launch Launch) error {
	if err := write(launch.Files); err != nil {
		return err
	}
	output := tail{limit: maxComplaint}
	cmd := exec.CommandContext(ctx, launch.Argv[0], launch.Argv[1:]...)
	cmd.Env = append([]string{"HOME=" + host.Home}, launch.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(launch.Stdin), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // For host.JoinGroup: the init's group has no id in here.
	cmd.WaitDelay = 100 * time.Millisecond                // A child that holds the output is the init's to kill.
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w: %s", filepath.Base(launch.Argv[0]), err, output)
	}
	return nil
}

func write(files []host.File) error {
	for _, file := range files {
		if _, err := os.Stat(file.Path); err == nil && file.Yields {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file.Path, file.Content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// tail keeps the end of what is written to it.
type tail struct {
	limit int
	text  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(len(t.text)-t.limit, 0):]
	return len(p), nil
}

func (t tail) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(t.text), "")) }

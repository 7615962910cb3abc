package cverifier

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Answer is what put_answer in runner.c writes.
type Answer struct {
	Name  [32]byte
	State State

	Index, Log, Size, Time uint64

	Instructions, StackBytes uint32 // only from QEMU

	Cosigners, Attempt, Round, Basis, Verdict                             uint32
	IDSize, HasBase, HasArtifact, Authorizes                              uint32
	Root                                                                  [32]byte
	Repo, Commit, Tree, Base, Content, Packet, Policy, Evidence, Artifact [32]byte

	Permit PermitAnswer
}

// Result is what sequester_result_name returned.
func (a Answer) Result() string { return strings.TrimRight(string(a.Name[:]), "\x00") }

// Build is the folder that firmware/Makefile builds into.
type Build string

func (b Build) path(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(string(b), name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		t.Fatalf("%v; run `make -C firmware`", err)
	}
	return path
}

func framed(r Request) []byte {
	data := r.Marshal()
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data...)
}

// Process is a running host build. It takes one call at a time.
type Process struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output io.Reader
	stderr bytes.Buffer
}

// Start runs the host build "gcc", "clang" or "sanitized" until the test ends.
func (b Build) Start(t testing.TB, name string) *Process {
	t.Helper()
	p := &Process{cmd: exec.Command(b.path(t, "host/"+name))}
	// The library allocates nothing, and the leak checker needs ptrace.
	p.cmd.Env, p.cmd.Stderr = []string{"ASAN_OPTIONS=detect_leaks=0"}, &p.stderr
	var inputErr, outputErr error
	p.input, inputErr = p.cmd.StdinPipe()
	p.output, outputErr = p.cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, p.cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.stop() }) // Call has reported any failure.
	return p
}

func (p *Process) stop() error {
	p.input.Close()
	return p.cmd.Wait()
}

// Call fails the test if the process dies, as it does when a sanitizer objects.
func (p *Process) Call(t testing.TB, r Request) Answer {
	t.Helper()
	var answer Answer
	_, err := p.input.Write(framed(r))
	if err == nil {
		err = binary.Read(p.output, binary.LittleEndian, &answer)
	}
	if err != nil {
		t.Fatalf("the C verifier died (%v) on %q\n%s", p.stop(), r.File, &p.stderr)
	}
	return answer
}

// QEMU runs the rv32imc build on a processor with no other extension.
func (b Build) QEMU(t testing.TB, requests ...Request) []Answer {
	t.Helper()
	dir := t.TempDir()
	var input []byte
	for _, r := range requests {
		input = append(input, framed(r)...)
	}
	if err := os.WriteFile(filepath.Join(dir, "requests"), input, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "qemu-system-riscv32", "-M", "virt", "-cpu", "rv32,a=false,f=false,d=false,zba=false,zbb=false,zbc=false,zbs=false",
		"-bios", "none", "-display", "none", "-serial", "none", "-monitor", "none", "-nic", "none",
		"-semihosting-config", "enable=on,target=native", "-icount", "shift=0", "-kernel", b.path(t, "rv32/runner.elf"))
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("QEMU: %v\n%s", err, output)
	}
	answers := make([]Answer, len(requests))
	output, err := os.ReadFile(filepath.Join(dir, "answers"))
	if err == nil {
		_, err = binary.Decode(output, binary.LittleEndian, answers)
	}
	if err != nil {
		t.Fatal(err)
	}
	return answers
}

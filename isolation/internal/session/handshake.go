//go:build linux

package session

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/isolation/internal/layout"
	"github.com/sequester/sequester/isolation/internal/seccomp"
	"github.com/sequester/sequester/isolation/internal/wire"
)

const startTimeout = 30 * time.Second

func (s *Session) handshake() error {
	// A deadline in the past wakes whoever waits on the channel, now or in a call.
	interrupt := func() { _ = s.channel.SetDeadline(time.Unix(1, 0)) }
	context.AfterFunc(s.life, interrupt)
	defer time.AfterFunc(startTimeout, interrupt).Stop()

	err := s.sendSetup()
	if err == nil {
		err = s.receiveHello()
	}
	if err == nil {
		_, err = wire.Expect(s.channel, wire.KindReady, 0)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("no word from the init in %v; does the program call isolation.Main first?", startTimeout)
	} else if err != nil {
		return err
	}
	return s.process.Tether()
}

// sendSetup does its work while the init is still starting.
func (s *Session) sendSetup() error {
	plan := s.config.Plan
	filter, err := seccomp.Compile(plan.Spec.Linux.Seccomp)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(filter)
	s.FilterDigest = hex.EncodeToString(digest[:])

	spec := s.process.Spec
	setup := wire.Setup{
		Spec: wire.SpecOf(spec), Grants: plan.Grants, Ports: plan.Ports, Filter: filter, OwnKernel: s.config.Backend.HasOwnKernel(),
		BuildRoot: s.config.Backend.LeavesRootToInit(), SettleProc: s.config.Backend.LeavesProcToInit(),
	}
	if err := wire.WriteJSON(s.channel, wire.KindSetup, setup); err != nil {
		return err
	}
	env := wire.Environment{Unset: []string{"PWD"}, Set: plan.Env} // bubblewrap adds PWD
	env.TasksApart = plan.Terminal && layout.HasProc(plan.Spec.Mounts)
	for _, variable := range spec.Process.Env {
		name, _, _ := strings.Cut(variable, "=")
		env.Unset = append(env.Unset, name)
	}
	return wire.WriteJSON(s.channel, wire.KindEnvironment, env)
}

// receiveHello is the only place where descriptors are taken from the sandbox,
// and no task has run yet. Plain reads make the kernel discard any sent later.
func (s *Session) receiveHello() error {
	doors := 1 + len(s.config.Plan.Ports)
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace((1+doors)*4))
	n, controlSize, _, _, err := s.channel.ReadMsgUnix(first, control)
	if err != nil {
		return err
	}
	files, err := receivedFiles(control[:controlSize])
	if err != nil {
		return err
	}
	for _, file := range files {
		defer file.Close()
	}
	hello, err := wire.ExpectJSON[wire.Hello](io.MultiReader(bytes.NewReader(first[:n]), s.channel), wire.KindHello, 0)
	if err != nil {
		return err
	}
	s.Landlock = hello.Landlock
	if s.config.Backend.HasOwnKernel() {
		s.doors = slices.Repeat([]net.Listener{noDoor{}}, doors)
		return nil
	}
	if len(files) != 1+doors {
		return fmt.Errorf("the init sent %d descriptors in place of %d", len(files), 1+doors)
	}
	if s.init, err = adopt(files[0]); err != nil {
		return err
	}
	for _, file := range files[1:] {
		door, err := net.FileListener(file)
		if err != nil {
			return err
		}
		s.doors = append(s.doors, door)
	}
	return nil
}

func receivedFiles(control []byte) ([]*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "from the init"))
	}
	return files, err
}

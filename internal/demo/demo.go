// Package demo plays the authority's three acts. It runs the real program as an owner and
// a host would, in a state folder of its own, and checks each outcome. Only the model is
// scripted.
package demo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
)

// ErrNotAsTold means that something ended otherwise than the demo says it must.
var ErrNotAsTold = errors.New("the demo did not go as told")

// Options say where the demo plays.
type Options struct {
	// Program is the path of sequester.
	Program string
	// Dir, if set, is a new or empty folder, which is kept. Otherwise the folder is a
	// temporary one, which is removed unless Keep is set.
	Dir  string
	Keep bool
	// Out gets text that is safe to print.
	Out io.Writer
}

// Play returns once every process that it began has ended, also if ctx ends first.
func Play(ctx context.Context, options Options) (err error) {
	dir, err := makeFolder(options.Dir)
	if err != nil {
		return err
	}
	kept := options.Keep || options.Dir != ""
	if !kept {
		defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()
	}
	s := &stage{ctx: ctx, program: options.Program, dir: dir, out: options.Out}
	s.setUp()
	s.readOnlyItsNamespace()
	s.passTheCap()
	s.loseAScope()
	s.proveIt()

	s.say("", "All three acts went as told. The model was scripted; every decision was real.")
	if kept {
		s.say("The state and the receipts are in " + dir + ".")
	}
	s.say("For an agent of your own: sequester wire claude, codex, hermes or openclaw.")
	s.stopDaemon()
	return cmp.Or(ctx.Err(), s.err) // A child that met the same Ctrl-C has not failed its act.
}

func makeFolder(named string) (dir string, err error) {
	if named == "" {
		if dir, err = os.MkdirTemp("", "sequester-demo-"); err != nil {
			return "", problem.Refused("make a scratch folder: %w", err).Hint("set TMPDIR to a folder that you can write to")
		}
		return filepath.Abs(dir)
	}
	var present []os.DirEntry
	if err = os.MkdirAll(named, 0o700); err == nil {
		present, err = os.ReadDir(named)
	}
	switch {
	case err != nil:
		return "", problem.Input("use the folder: %w", err).Hint("name one that you can write to")
	case len(present) > 0:
		return "", problem.Input("%s is not empty", named).Hint("name a new folder")
	}
	return filepath.Abs(named)
}

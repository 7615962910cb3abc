// Package git reads a repository that nobody vouches for.
//
// The git program never opens the repository itself. It runs in a shadow: a
// scratch git directory with a config of our own and links to the repository's
// refs and objects. Whatever is not linked has no say, which covers config,
// hooks, attributes, grafts, promisor remotes and whatever git adds next. Every
// object is then checked against its id here, so git is only a decompressor.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sequester/sequester/internal/problem"
)

// Options say which repository to open, and how.
type Options struct {
	Dir        string // any folder of the repository
	ScratchDir string // where the shadow goes; "" is the system's temporary folder
	Upstreams  bool   // revisions may use "@{upstream}"
}

// Repo is an open repository. It is safe for concurrent use.
type Repo struct {
	Location
	program    string
	config     config
	sha256     bool
	scratchDir string   // as in Options
	checkout   checkout // set by Edits
	scratch    string   // removed by Close
	shadow     string   // the shadow of GitDir
	env        []string // points git at the shadow
	objects    objectReader
	ignoring   ID // the tree whose rules Ignored has laid out
}

// Open finds the repository and builds its shadow. The caller must Close it.
func Open(ctx context.Context, opts Options) (*Repo, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return nil, problem.Refused("find git: %w", err).Hint("install git 2.31 or later and put it on PATH")
	}
	r := &Repo{program: program, scratchDir: opts.ScratchDir}
	if r.Location, err = locate(opts.Dir); err != nil {
		return nil, err
	}
	if err := r.checkOwner(ctx, ownIDs()); err != nil {
		return nil, err
	}
	if r.config, err = r.readConfig(ctx); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(r.GitDir, "index")); err != nil && r.GitDir == r.CommonDir && r.config.last("core.bare") == "true" {
		r.WorkTree = ""
	}
	settings, err := r.shadowConfig()
	if err != nil {
		return nil, err
	}
	if err := r.makeShadow(opts.ScratchDir, settings); err != nil {
		return nil, errors.Join(r.errScratch("make a scratch folder for git", err), r.Close())
	}
	if opts.Upstreams {
		r.env = append(r.env, r.config.upstreamEnv()...)
	}
	return r, nil
}

// Close ends the git process and removes the shadow. It may be called again.
func (r *Repo) Close() error {
	r.objects.close()
	return os.RemoveAll(r.scratch)
}

// shadowConfig takes two facts from the repository: how it names objects and how it stores refs.
func (r *Repo) shadowConfig() (string, error) {
	hash := cmp.Or(r.config.last("extensions.objectformat"), "sha1")
	refs := cmp.Or(r.config.last("extensions.refstorage"), "files")
	if hash != "sha1" && hash != "sha256" || refs != "files" && refs != "reftable" {
		return "", problem.Input("the repository has an unknown format (objects %q, refs %q)", hash, refs).
			Hint("review a clone in git's default format")
	}
	r.sha256 = hash == "sha256"
	settings := "[core]\nrepositoryFormatVersion = 1\nuseReplaceRefs = false\ncommitGraph = false\nmultiPackIndex = false\n" +
		"untrackedCache = false\nwarnAmbiguousRefs = false\ndeltaBaseCacheLimit = 48m\n" +
		"packedGitWindowSize = 16m\npackedGitLimit = 96m\n[extensions]\nobjectFormat = " + hash + "\n"
	if refs == "reftable" {
		settings += "refStorage = reftable\n"
	}
	return settings, nil
}

func (r *Repo) makeShadow(parent, settings string) error {
	parent, err := filepath.Abs(cmp.Or(parent, os.TempDir()))
	if err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp(parent, "sequester-git-"); err != nil {
		return err
	}
	r.shadow = r.scratch
	err = errors.Join(
		os.WriteFile(filepath.Join(r.scratch, "config"), []byte(settings), 0o600),
		linkRefs(r.CommonDir, r.scratch))
	if r.GitDir != r.CommonDir {
		r.shadow = filepath.Join(r.scratch, "linked")
		err = errors.Join(err, os.Mkdir(r.shadow, 0o700),
			os.WriteFile(filepath.Join(r.shadow, "commondir"), []byte("..\n"), 0o600),
			linkRefs(r.GitDir, r.shadow))
	}
	r.env = []string{
		"GIT_DIR=" + r.shadow,
		"GIT_OBJECT_DIRECTORY=" + filepath.Join(r.CommonDir, "objects"),
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
	return err
}

// linkRefs links the parts of a git directory that give names to commits. HEAD
// is copied, since git takes no link for it.
func linkRefs(gitDir, shadow string) error {
	head, err := readSmall(filepath.Join(gitDir, "HEAD"))
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(gitDir)
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{"refs", "packed-refs", "reftable", "logs", "shallow"}, name) || strings.HasSuffix(name, "_HEAD") {
			err = errors.Join(err, os.Symlink(filepath.Join(gitDir, name), filepath.Join(shadow, name)))
		}
	}
	return errors.Join(err, os.WriteFile(filepath.Join(shadow, "HEAD"), []byte(head+"\n"), 0o600))
}

// command prepares git with env and nothing of this process's environment.
func (r *Repo) command(ctx context.Context, env []string, args ...string) (*exec.Cmd, *complaint) {
	cmd := exec.CommandContext(ctx, r.program, args...)
	cmd.Dir = "/"
	cmd.Env = append([]string{
		"PATH=/usr/bin:/bin", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=", "GIT_OPTIONAL_LOCKS=0",
	}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A terminal's Ctrl-C ends it only through ctx.
	cmd.WaitDelay = time.Second
	stderr := new(complaint)
	cmd.Stderr = stderr
	return cmd, stderr
}

func (r *Repo) run(ctx context.Context, env []string, args ...string) (string, error) {
	return r.feed(ctx, env, nil, args...)
}

// feed is run with standard input.
func (r *Repo) feed(ctx context.Context, env []string, input []byte, args ...string) (string, error) {
	cmd, stderr := r.command(ctx, env, args...)
	if input != nil {
		cmd.Stdin = bytes.NewReader(input)
	}
	out, err := cmd.Output()
	if err != nil {
		return "", cmp.Or(ctx.Err(), stderr.explain(err))
	}
	return string(out), nil
}

// A complaint keeps the start of what git wrote to standard error.
type complaint struct{ text []byte }

func (c *complaint) Write(p []byte) (int, error) {
	c.text = append(c.text, p[:min(len(p), 2048-len(c.text))]...)
	return len(p), nil
}

func (c *complaint) explain(err error) error {
	if said := bytes.Fields(c.text); len(said) > 0 {
		text := string(bytes.Join(said, []byte(" ")))
		return fmt.Errorf("git said: %s (%w)", text, cmp.Or(errnoIn(text), err))
	}
	return fmt.Errorf("git: %w", err)
}

package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// Ignored returns those of paths that the .gitignore files of one tree cover. A path that
// ends in "/" is a folder. Git is asked in a work tree that has only those files and empty folders.
func (r *Repo) Ignored(ctx context.Context, tree ID, paths []string) (map[string]bool, error) {
	gitDir := filepath.Join(r.scratch, "ignore-"+string(tree))
	workTree := filepath.Join(gitDir, "tree")
	if r.ignoring != tree {
		if err := r.layIgnoreRules(ctx, tree, gitDir, workTree); err != nil {
			return nil, err
		}
		r.ignoring = tree
	}
	root, err := os.OpenRoot(workTree)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var input []byte
	asked := map[string]string{}
	for _, p := range paths {
		name, isFolder := strings.CutSuffix(p, "/")
		if isFolder { // With the slash, "out/*" would cover the folder itself.
			if err := root.MkdirAll(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.ENOTDIR) {
				return nil, r.errScratch("apply the ignore rules", err)
			}
		}
		name = "./" + name // so that a leading colon is no magic
		input, asked[name] = append(append(input, name...), 0), p
	}
	env := []string{"GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + workTree, "GIT_CONFIG_GLOBAL=" + os.DevNull}
	cmd, stderr := r.command(ctx, env, "-C", workTree, "check-ignore", "--no-index", "--stdin", "-z")
	cmd.Stdin = strings.NewReader(string(input))
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) { // 1 says that none is.
		return nil, cmp.Or(ctx.Err(), failed("apply the ignore rules: %w", stderr.explain(err)))
	}
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(string(out), "\x00") {
		if p, ok := asked[name]; ok {
			ignored[p] = true
		}
	}
	return ignored, nil
}

func (r *Repo) layIgnoreRules(ctx context.Context, tree ID, gitDir, workTree string) error {
	if err := cmp.Or(os.MkdirAll(workTree, 0o700), Init(gitDir, "sha1")); err != nil {
		return r.errScratch("make a scratch folder for git", err)
	}
	paths, err := r.Walk(ctx, "", tree)
	if err != nil {
		return err
	}
	var names []string
	var ids []ID
	for _, p := range paths {
		if path.Base(p.Name) == ".gitignore" && p.New.Mode.Regular() {
			names, ids = append(names, filepath.Join(workTree, p.Name)), append(ids, p.New.ID)
		}
	}
	return r.Read(ctx, BlobType, ids, func(o Object) error {
		name := names[0]
		names = names[1:]
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, o.Data, 0o600)); err != nil {
			return r.errScratch("keep the ignore rules", err)
		}
		return nil
	})
}

package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/spell"
)

const branchPrefix = "refs/heads/"

// KeepBlob adds a blob that lasts until Close, and enters the repository only by CreateBranch.
func (r *Repo) KeepBlob(data []byte) (ID, error) { return r.keep(BlobType, data) }

// KeepTree is KeepBlob for the tree base with entries put at their paths. A zero Entry removes its path.
func (r *Repo) KeepTree(ctx context.Context, base ID, entries map[string]Entry) (ID, error) {
	root, err := r.overlay(ctx, base, entries)
	if err != nil {
		return "", err
	}
	return r.keep(TreeType, root.encode())
}

// KeepCommit is KeepBlob for a commit.
func (r *Repo) KeepCommit(tree, parent ID, message string) (ID, error) {
	return r.keep(CommitType, fmt.Appendf(nil, "tree %s\nparent %s\nauthor %[3]s\ncommitter %[3]s\n\n%s", tree, parent, signature(), message))
}

func signature() string {
	return fmt.Sprintf("Sequester <sequester@invalid> %d +0000", time.Now().Unix())
}

// Patch returns a kept commit as "git format-patch" prints it.
func (r *Repo) Patch(ctx context.Context, commit ID) ([]byte, error) {
	// Git finds the kept objects in a store of their own, and attributes nowhere.
	store, err := os.MkdirTemp(r.scratch, "objects-")
	if err == nil {
		err = os.Symlink(filepath.Join(r.CommonDir, "objects"), filepath.Join(store, "real"))
	}
	if err != nil {
		return nil, r.errScratch("make a scratch folder for git", err)
	}
	run := func(input []byte, args ...string) (string, error) {
		env := []string{"GIT_DIR=" + r.shadow, "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_OBJECT_DIRECTORY=" + store, "GIT_ALTERNATE_OBJECT_DIRECTORIES=real"}
		return r.feed(ctx, env, input, append([]string{"-C", store, "-c", "core.fsync=none"}, args...)...)
	}
	if err := r.storeKept(run); err != nil {
		return nil, r.errScratch("store the change", err)
	}
	patch, err := run(nil, "format-patch", "-1", "--stdout", "--binary", "--full-index", "--no-renames", "--no-stat", "--no-signature", "--keep-subject", string(commit))
	if err != nil {
		return nil, failed("make the patch: %w", err)
	}
	return []byte(patch), nil
}

// storeKept hands every kept object to git, and holds it to the ids that were worked out here.
func (r *Repo) storeKept(run func(input []byte, args ...string) (string, error)) error {
	ids := map[Type]*strings.Builder{BlobType: {}, TreeType: {}, CommitType: {}}
	files := map[Type][]byte{}
	r.objects.Lock()
	for id, kept := range r.objects.snapshot {
		ids[kept.kind].WriteString(string(id) + "\n")
		files[kept.kind] = fmt.Appendf(files[kept.kind], "%s\n", quotePath(filepath.Join(r.scratch, string(id))))
	}
	r.objects.Unlock()
	for _, kind := range []Type{BlobType, TreeType, CommitType} {
		said, err := run(files[kind], "hash-object", "-w", "-t", string(kind), "--no-filters", "--stdin-paths")
		if err != nil || said != ids[kind].String() {
			return cmp.Or(err, fmt.Errorf("git gave a %s another id", kind))
		}
	}
	return nil
}

// quotePath writes a path as git reads one from a line.
func quotePath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// CheckNewBranch refuses a name that is malformed, taken, or in the way of one that is.
func (r *Repo) CheckNewBranch(ctx context.Context, name string) error {
	ref := branchPrefix + name
	_, err := r.run(ctx, r.env, "check-ref-format", ref)
	if err != nil || !spell.Printable(name) || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") || name == "HEAD" || name == "@" {
		return cmp.Or[error](ctx.Err(), problem.Input("%.200q is not a valid name for a branch", name).Hint("choose one like fix/parser"))
	}
	listed, err := r.run(ctx, r.env, "for-each-ref", "--format=%(refname)", branchPrefix)
	if err != nil {
		return failed("list the branches: %w", err)
	}
	// Letter case does not tell refs apart on every file system.
	folded := strings.ToLower(ref) + "/"
	for _, taken := range append(strings.Split(strings.TrimSpace(listed), "\n"), r.checkedOut()...) {
		if other := strings.ToLower(taken) + "/"; strings.HasPrefix(other, folded) || strings.HasPrefix(folded, other) {
			return problem.Input("the name %q is taken by the branch %q", name, strings.TrimPrefix(taken, branchPrefix)).Hint("choose another name")
		}
	}
	return nil
}

// checkedOut returns the ref of each work tree. One that has no commit yet is listed nowhere else.
func (r *Repo) checkedOut() (refs []string) {
	heads := []string{filepath.Join(r.CommonDir, "HEAD")}
	linked, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees")) // Most repositories have none.
	for _, tree := range linked {
		heads = append(heads, filepath.Join(r.CommonDir, "worktrees", tree.Name(), "HEAD"))
	}
	for _, head := range heads {
		line, _ := readSmall(head) // Then it names no ref.
		if ref, symbolic := strings.CutPrefix(line, "ref: "); symbolic {
			refs = append(refs, ref)
		}
	}
	return refs
}

// CreateBranch writes the kept objects to the repository, and then a branch that must not exist.
func (r *Repo) CreateBranch(ctx context.Context, name string, commit ID) error {
	if err := r.linkPackedRefs(); err != nil {
		return err
	}
	if err := r.storeKept(func(input []byte, args ...string) (string, error) { return r.write(ctx, input, args...) }); err != nil {
		return err
	}
	_, err := r.write(ctx, nil, "update-ref", "--no-deref", branchPrefix+name, string(commit), "")
	return err
}

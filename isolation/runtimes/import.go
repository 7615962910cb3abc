package runtimes

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/sequester/sequester/internal/oci"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/runtimes/internal/layers"
	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// The labels of an image. The standard label for a version is of no use, as an
// image inherits it from its base.
const (
	nameLabel    = "sequester.runtime.name"
	versionLabel = "sequester.runtime.version"
)

const defaultMaxSize = 8 << 30

// ImportOptions name an image.
type ImportOptions struct {
	Name string // the Task Host, or the toolchain
	// From is REGISTRY/REPOSITORY@sha256:HEX, an OCI layout or a tarball. The
	// last two take @sha256:HEX too, and need it if they hold several images.
	From string
	// Digest, if set, must be that of the image or of the resulting runtime. With
	// it, From may have a tag in place of a digest.
	Digest  string
	Version string // the Task Host's, in place of the image's label
	Entry   string // a program's absolute path, in place of the image's entrypoint
	MaxSize int64  // bytes in the files of all layers; 8 GiB by default
	// CredentialHelpers lets the programs named in Docker's config be run.
	CredentialHelpers bool
}

// Import unpacks an image into the store and opens it. Entry is the image's
// entrypoint, or else the program of that Name on its PATH.
func (s *Store) Import(ctx context.Context, opts ImportOptions) (*Runtime, error) {
	r, err := s.importImage(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("import %s: %w", opts.Name, err)
	}
	return r, nil
}

func (s *Store) importImage(ctx context.Context, opts ImportOptions) (*Runtime, error) {
	from := oci.Options{Place: opts.From, Tag: strings.TrimPrefix(opts.Digest, digestPrefix), CredentialHelpers: opts.CredentialHelpers}
	switch {
	case opts.Digest != "" && !IsDigest(opts.Digest):
		return nil, problem.Input("%q is not a digest", opts.Digest).Hint("write sha256: and 64 hex digits")
	case opts.Digest == "" && from.Movable():
		return nil, problem.Input("%s has no digest, and a tag can move", opts.From).Hint("name the image as REPOSITORY@sha256:DIGEST")
	}
	image, err := oci.Open(ctx, from)
	if err != nil {
		return nil, err
	}
	config, err := runnable(image, opts.Name)
	if err != nil {
		return nil, err
	}
	work, err := s.newScratch()
	if err != nil {
		return nil, err
	}
	defer work.discard()
	files, err := unpack(ctx, image, work.path(), cmp.Or(opts.MaxSize, defaultMaxSize))
	if err != nil {
		return nil, err
	}
	r := record{Name: opts.Name, Version: cmp.Or(opts.Version, config.Labels[versionLabel]), Env: environment(config.Env)}
	if opts.Entry != "" {
		config.Entrypoint = []string{opts.Entry}
	}
	if r.Entry, err = entry(config, r, files); err != nil {
		return nil, err
	}
	digest, err := work.write(ctx, r, files)
	if err != nil {
		return nil, err
	}
	if opts.Digest != "" && opts.Digest != digest && !slices.Contains(image.Digests, opts.Digest) {
		return nil, problem.Refused("neither the image nor its runtime has the digest %s", opts.Digest).Hint("get the image from where that digest was made")
	}
	return work.publish(digest)
}

func runnable(image *oci.Image, name string) (v1.Config, error) {
	var file v1.ConfigFile
	err := json.Unmarshal(image.Config, &file)
	switch label := file.Config.Labels[nameLabel]; {
	case err != nil || file.OS == "":
		return v1.Config{}, problem.Input("this %.80q is not a runnable image", image.ConfigType)
	case file.OS != "linux" || file.Architecture != runtime.GOARCH:
		return v1.Config{}, problem.Input("the image is for %.20s/%.20s", file.OS, file.Architecture).Hint("use one for linux/%s", runtime.GOARCH)
	case label != "" && label != name:
		return v1.Config{}, problem.Input("the image is a runtime of %.80q", label).Hint("add it under that name")
	}
	return file.Config, nil
}

func unpack(ctx context.Context, image *oci.Image, dir string, maxSize int64) (*tree.Tree, error) {
	const headers = 2 << 30 // room in an archive for all but content
	stack := layers.New(dir, maxSize)
	for i, layer := range image.Layers {
		err := layer.Read(ctx, min(maxSize, math.MaxInt64-headers)+headers, func(archive *tar.Reader) error { return stack.Apply(ctx, archive) })
		if errors.Is(err, layers.ErrTooLarge) {
			return nil, problem.Input("%w: the limit is %d MiB", err, maxSize>>20).Hint("use an image with only the Task Host in it")
		} else if err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	stack.AnchorLinks()
	for _, place := range reserved() {
		if at, _ := stack.Files.Resolve(path.Dir(place)); at == path.Dir(place) {
			stack.Files.Remove(place)
		}
	}
	return stack.Files, nil
}

// environment keeps the last value of each variable, and leaves HOME to the sandbox.
func environment(all []string) []string {
	var env []string
	seen := map[string]bool{"HOME": true, "": true}
	for _, variable := range slices.Backward(all) {
		if name, _, ok := strings.Cut(variable, "="); ok && !seen[name] {
			env, seen[name] = append(env, variable), true
		}
	}
	slices.Reverse(env)
	return env
}

func entry(config v1.Config, r record, files *tree.Tree) ([]string, error) {
	argv := slices.Clone(config.Entrypoint)
	if len(argv) == 0 || argv[0] == "" {
		argv = []string{r.Name}
	}
	dirs := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	for _, variable := range r.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			dirs = value
		}
	}
	if path.IsAbs(argv[0]) {
		return argv, nil
	}
	if strings.Contains(argv[0], "/") {
		dirs = config.WorkingDir
	}
	for dir := range strings.SplitSeq(dirs, ":") {
		candidate := path.Join("/", dir, argv[0])
		if _, n := files.Resolve(candidate); n != nil && n.Kind == tree.Program {
			argv[0] = candidate
			return argv, nil
		}
	}
	return nil, problem.Input("the image has no program %.80q on its PATH", argv[0]).Hint("give the image an entrypoint that starts %s", r.Name)
}

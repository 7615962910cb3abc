package oci

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/sequester/sequester/internal/flock"
	"github.com/sequester/sequester/internal/problem"
)

// Write stores c and returns a Place that names it by digest. A path that ends
// in .tar gets a new tarball of a layout. Any other is a layout, made if it is
// missing or empty. A failure adds no image.
func Write(ctx context.Context, o Options, c Content) (string, error) {
	p, err := o.parse()
	if err != nil {
		return "", err
	}
	if p.pinned() {
		return "", problem.Input("a destination cannot have a digest").Hint("leave out @%s", p.digest)
	}
	file, err := os.CreateTemp(c.ScratchDir, "sequester-layer-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil { // so that a kill leaves nothing
		return "", err
	}
	image, err := c.pack(file)
	if err != nil {
		return "", err
	}
	digest, err := image.Digest()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return "", err
	}
	if p.ref != nil {
		return p.ref.Context().Digest(digest.String()).String(), registryError(remote.Write(p.ref, image, o.remote(forTransfer(ctx))...))
	}
	return p.path + "@" + digest.String(), writePath(filepath.Clean(p.path), image, o.Tag)
}

// writePath makes a layout aside, and moves it into place.
func writePath(to string, image v1.Image, tag string) error {
	beside := filepath.Dir(to)
	if info, err := os.Stat(to); err == nil && info.IsDir() {
		beside = to
	}
	work, err := os.MkdirTemp(beside, workPrefix)
	if err != nil {
		return problem.Input("write %s: %w", to, err).Hint("name a place in a folder that you can write to, or start with a registry's host")
	}
	defer os.RemoveAll(work)
	draft := filepath.Join(work, "layout")
	made, err := layout.Write(draft, empty.Index)
	if err != nil {
		return err
	}
	if err := made.AppendImage(image, layout.WithAnnotations(map[string]string{tagAnnotation: tag})); err != nil {
		return err
	}
	if strings.HasSuffix(to, ".tar") {
		return archiveLayout(draft, to)
	}
	if err := os.Mkdir(to, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return mergeLayout(draft, to, tag)
}

const workPrefix = ".sequester-"

func archiveLayout(draft, to string) error {
	file, err := os.OpenFile(draft+".tar", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	if err := cmp.Or(archive.AddFS(os.DirFS(draft)), archive.Close(), file.Close()); err != nil {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return problem.Input("%s exists", to).Hint("name a new file")
	}
	return os.Rename(file.Name(), to)
}

// mergeLayout moves the blobs first and the index last, so a reader sees only
// whole images. Writers take turns.
func mergeLayout(draft, to, tag string) error {
	folder, err := flock.Folder(to, flock.Exclusive)
	if err != nil {
		return err
	}
	defer folder.Close()
	var index, added v1.IndexManifest
	if err := inFolder(draft).decode(indexName, &added); err != nil {
		return err
	}
	names, err := folder.Readdirnames(0)
	if err != nil || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, workPrefix) }) {
		if err := cmp.Or(err, inFolder(to).decode(indexName, &index)); err != nil || !slices.Contains(names, "oci-layout") {
			return problem.Input("%s is neither an OCI layout nor an empty folder", to).Hint("name a new folder")
		}
	} else {
		index = v1.IndexManifest{SchemaVersion: added.SchemaVersion, MediaType: added.MediaType}
	}
	index.Manifests = append(slices.DeleteFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Annotations[tagAnnotation] == tag }), added.Manifests...)
	encoded, err := json.Marshal(index)
	if err != nil {
		return err
	}
	if err := cmp.Or(os.Remove(filepath.Join(draft, indexName)), os.WriteFile(filepath.Join(draft, indexName), encoded, 0o644)); err != nil {
		return err
	}
	// The order of names is the safe one: blobs, index.json, oci-layout.
	return filepath.WalkDir(draft, func(from string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, strings.TrimPrefix(from, draft))
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		return os.Rename(from, target)
	})
}

package runtimes

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/sequester/sequester/internal/oci"
	"github.com/sequester/sequester/isolation/runtimes/internal/tree"
)

// ExportOptions say where a runtime goes.
type ExportOptions struct {
	// To is REGISTRY/REPOSITORY[:TAG], a new file that ends in .tar, or the folder
	// of an OCI layout. The default tag is the hex of the runtime's digest.
	To string
	// CredentialHelpers lets the programs named in Docker's config be run.
	CredentialHelpers bool
}

// Export writes a runtime as an image that imports with the same digest, and
// returns a From for that. It hashes the files again, and refuses altered ones.
func (s *Store) Export(ctx context.Context, digest string, opts ExportOptions) (string, error) {
	r, err := s.Get(digest)
	if err != nil {
		return "", err
	}
	defer r.Close()
	to := oci.Options{Place: opts.To, Tag: strings.TrimPrefix(digest, digestPrefix), CredentialHelpers: opts.CredentialHelpers}
	image, err := oci.Write(ctx, to, oci.Content{
		ConfigType: oci.ImageConfig, LayerType: oci.ImageLayer, ScratchDir: s.dir,
		Files: func(archive *tar.Writer) error { return r.archive(ctx, archive) },
		Config: func(diffID v1.Hash) any {
			return v1.ConfigFile{
				OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{diffID}},
				Config: v1.Config{Entrypoint: r.Entry, Env: r.Env, Labels: map[string]string{nameLabel: r.Name, versionLabel: r.Version}},
			}
		},
	})
	if err != nil {
		return "", fmt.Errorf("export %s: %w", r.Name, err)
	}
	return image, nil
}

func (r *Runtime) archive(ctx context.Context, archive *tar.Writer) error {
	files, err := tree.Read(r.root)
	if err != nil {
		return damaged(r.Digest, err)
	}
	for name, n := range files.All() {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: name[1:] + "/", Mode: int64(n.Kind.Mode())}
		if n.Kind == tree.Link {
			header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name[1:], n.Target
		}
		if n.IsFile() {
			err = archiveFile(ctx, archive, name[1:], n)
		} else {
			err = archive.WriteHeader(header)
		}
		if err != nil {
			return err
		}
	}
	return r.checkDigest(files)
}

func (r *Runtime) checkDigest(files *tree.Tree) error {
	if digest, _ := (record{Name: r.Name, Version: r.Version, Entry: r.Entry, Env: r.Env}).digest(files); digest != r.Digest {
		return damaged(r.Digest, errors.New("its files have changed"))
	}
	return nil
}

func archiveFile(ctx context.Context, archive *tar.Writer, name string, n *tree.Node) error {
	file, err := n.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Left alone, the writer would round the time, where Python truncates it.
	header := &tar.Header{Name: name, Mode: int64(n.Kind.Mode()), Size: info.Size(), ModTime: n.Time.Truncate(time.Second)}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	n.Sum, err = tree.Copy(ctx, archive, file)
	return err
}

package artifact

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sequester/sequester/internal/oci"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/packets/internal/nofollow"
)

// Pull writes the packet with the given digest into Dir, which must be absent
// or empty. Dir gets a manifest only when the packet has verified, and on an
// error it is left as it was.
func Pull(ctx context.Context, o Options) (*packets.Manifest, error) {
	if err := checkDigest(o.Digest); err != nil {
		return nil, err
	}
	to, err := claim(o.Dir)
	if err != nil {
		return nil, err
	}
	manifest, err := fetch(ctx, o, to.draft)
	if err == nil {
		err = to.publish()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("pull the packet: %w", err), to.discard())
	}
	return manifest, nil
}

func fetch(ctx context.Context, o Options, dir string) (*packets.Manifest, error) {
	image, err := oci.Open(ctx, o.oci())
	if err != nil {
		return nil, err
	}
	if image.ConfigType != configType || len(image.Layers) != 1 {
		return nil, problem.Input("%s is not a packet", o.Place).Hint("name what `sequester packet push` printed")
	}
	err = image.Layers[0].Read(ctx, maxArchiveSize, func(archive *tar.Reader) error { return unpack(archive, dir, o.Digest) })
	if err != nil {
		return nil, err
	}
	return packets.Verify(dir, o.Digest)
}

func unpack(archive *tar.Reader, dir, digest string) error {
	return unpackWithin(archive, dir, digest, maxArchiveSize)
}

// unpackWithin takes no name from the archive, and no size but the manifest's. The
// files after the manifest may have room bytes together.
func unpackWithin(archive *tar.Reader, dir, digest string, room int64) error {
	root, err := nofollow.Root(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if size, err := next(archive, packets.ManifestName); err != nil || size > maxManifestSize {
		return cmp.Or(err, mismatch("its manifest is too large"))
	}
	hash := sha256.New()
	if err := save(root, packets.ManifestName, io.TeeReader(archive, hash)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != digest {
		return mismatch("it has the digest " + got)
	}
	manifest, err := packets.ReadManifest(dir)
	if err != nil {
		return err
	}
	if err := nofollow.Mkdir(root, packets.TreeName); err != nil {
		return err
	}
	// Paths are sorted, so a folder is new exactly when the last path lay outside it.
	last := packets.TreeName + "/"
	for _, f := range contents(manifest) {
		if size, err := next(archive, f.Path); err != nil || size != f.Size || size > room {
			return cmp.Or(err, mismatch(fmt.Sprintf("%q has the wrong size", f.Path)))
		}
		room -= f.Size // The holes of a sparse file take no room in the archive.
		for i := len(packets.TreeName) + 1; i < len(f.Path); i++ {
			if f.Path[i] == '/' && !strings.HasPrefix(last, f.Path[:i+1]) {
				if err := nofollow.Mkdir(root, f.Path[:i]); err != nil {
					return err
				}
			}
		}
		if err := save(root, f.Path, archive); err != nil {
			return err
		}
		last = f.Path
	}
	if _, err := archive.Next(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, mismatch("it has more than its manifest lists"))
	}
	return nil
}

func next(archive *tar.Reader, name string) (size int64, err error) {
	header, err := archive.Next()
	if errors.Is(err, io.EOF) || err == nil && (header.Name != name || header.Typeflag != tar.TypeReg) {
		return 0, mismatch(fmt.Sprintf("the file %q is not in its place", name))
	} else if err != nil {
		return 0, err
	}
	return header.Size, nil
}

func mismatch(why string) error {
	return problem.Refused("the artifact is not that packet: %s", why).Hint("check the digest, or push the packet again")
}

func save(root *os.File, name string, content io.Reader) error {
	file, err := nofollow.Create(root, name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

package artifact

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"

	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/packets/internal/nofollow"
)

// WriteArchive writes the packet in dir as a layer's tar archive, uncompressed, and
// returns its digest. It refuses a packet that does not verify against its own manifest.
func WriteArchive(ctx context.Context, w io.Writer, dir string) (digest string, err error) {
	root, err := nofollow.Root(dir)
	if err != nil {
		return "", notAPacket(err)
	}
	defer root.Close()
	first, err := describeManifest(root)
	if err != nil {
		return "", notAPacket(err)
	}
	manifest, err := packets.Verify(dir, first.SHA256)
	if err != nil {
		return "", notAPacket(err)
	}
	archive := tar.NewWriter(w)
	for _, f := range append([]packets.File{first}, contents(manifest)...) {
		if err := cmp.Or(ctx.Err(), add(archive, root, f)); err != nil {
			return "", err
		}
	}
	return first.SHA256, archive.Close()
}

// ReadArchive unpacks an archive that anyone may have written into the empty folder
// dir, which takes no more bytes than the archive has. The packet agrees with its own
// manifest; only a digest from elsewhere can say that it is that of any commit. On an
// error the caller removes dir.
func ReadArchive(archive *io.SectionReader, dir string) (digest string, m *packets.Manifest, err error) {
	size := archive.Size()
	front := tar.NewReader(io.NewSectionReader(archive, 0, size))
	if claimed, err := next(front, packets.ManifestName); err != nil || claimed > min(size, maxManifestSize) {
		return "", nil, cmp.Or(err, mismatch("its manifest is too large"))
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, front); err != nil {
		return "", nil, err
	}
	digest = hex.EncodeToString(hash.Sum(nil))
	if err := unpackWithin(tar.NewReader(io.NewSectionReader(archive, 0, size)), dir, digest, min(size, maxArchiveSize)); err != nil {
		return "", nil, err
	}
	m, err = packets.Verify(dir, digest)
	return digest, m, err
}

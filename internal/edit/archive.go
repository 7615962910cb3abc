package edit

import "archive/tar"

// AddTo adds one path of a commit to an archive. A submodule is an empty folder, as in
// a fresh clone.
func AddTo(archive *tar.Writer, path string, mode Mode, content []byte) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: 0o644, Size: int64(len(content))}
	switch mode {
	case Link:
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: string(content)})
	case Submodule:
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path})
	case Executable:
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

package snapshot

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/shift"
	"github.com/sequester/sequester/internal/wholefile"
	"github.com/sequester/sequester/orchestrator/internal/bot"
)

// Taken says what a snapshot holds.
type Taken struct {
	Bot     string `json:"bot"`
	File    string `json:"file"`
	Entries int    `json:"paths"`
	Bytes   int64  `json:"bytes"`
	// Memory is the size of the bot's namespace.
	Memory int `json:"memory_bytes"`
	// LeftOut will be missing after a restore, and Rebuildable will come back by itself.
	LeftOut     List `json:"left_out"`
	Rebuildable List `json:"rebuildable"`
}

// Take writes a new file with m and the work folder of m.Site. The bot must be held.
func Take(ctx context.Context, file string, m Manifest, host *shift.BotHost, find Finder) (*Taken, error) {
	t := &Taken{Bot: m.Bot, File: file}
	m.Declaration = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(m.Declaration)
	if secret := find([]byte(m.Declaration)); secret != "" {
		return nil, problem.Input("the declaration holds %s", secret).Hint("take the value out: a declaration holds only names")
	}
	if strings.ContainsFunc(m.Declaration, isTerminalControl) {
		return nil, problem.Input("the declaration has a control character, which a restore refuses").Hint("remove it")
	}
	if secret := find([]byte(m.Memory)); secret != "" {
		t.LeftOut.add("memory:"+m.Bot, "it holds "+secret)
		m.Memory = ""
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, problem.Input("make the snapshot: %w", err).Hint("name a new file with --out")
	}
	err = t.write(ctx, out, m, &survey{host: host, find: find, taken: t, buffer: make([]byte, window)})
	if err = cmp.Or(err, out.Sync(), out.Close(), wholefile.SyncDir(filepath.Dir(file))); err != nil {
		return nil, errors.Join(err, os.Remove(file))
	}
	return t, nil
}

func (t *Taken) write(ctx context.Context, out io.Writer, m Manifest, s *survey) error {
	folder, err := os.OpenRoot(m.Site.Folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	items, err := s.folder(ctx, folder, "", []string{bot.HomeName, bot.WorkName})
	if err != nil {
		return err
	}
	m.Format, m.Taken, m.Entries, m.Bytes, t.Memory = format, time.Now().UTC().Truncate(time.Second), t.Entries, t.Bytes, len(m.Memory)
	manifest, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(out, 256<<10)
	compressed := gzip.NewWriter(buffer)
	archive := tar.NewWriter(compressed)
	if err = archive.WriteHeader(&tar.Header{Name: manifestName, Mode: 0o600, Size: int64(len(manifest)), ModTime: m.Taken}); err == nil {
		_, err = archive.Write(manifest)
	}
	if err == nil {
		err = writeItems(ctx, archive, folder, items)
	}
	if err = cmp.Or(err, archive.Close(), compressed.Close(), buffer.Flush()); err != nil {
		return problem.Refused("write the snapshot: %w", err).Hint("see that the disk has room, and that nothing is at work in %s", m.Site.Folder)
	}
	return nil
}

func writeItems(ctx context.Context, archive *tar.Writer, dir *os.Root, items []item) error {
	for _, it := range items {
		if err := writeItem(ctx, archive, dir, it); err != nil {
			return fmt.Errorf("%s: %w", path.Base(it.path), err)
		}
	}
	return nil
}

func writeItem(ctx context.Context, archive *tar.Writer, dir *os.Root, it item) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: it.path, Mode: int64(it.info.Mode().Perm()), ModTime: it.info.ModTime().Truncate(time.Second)}
	switch it.info.Mode().Type() {
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname = tar.TypeSymlink, it.target
		return archive.WriteHeader(header)
	case fs.ModeDir:
		inner, err := enter(dir, path.Base(it.path), it.info)
		if err != nil {
			return err
		}
		defer inner.Close()
		header.Typeflag, header.Name = tar.TypeDir, it.path+"/"
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		return writeItems(ctx, archive, inner, it.inside)
	}
	file, err := open(dir, path.Base(it.path), it.info) // So it is still what was searched.
	if err != nil {
		return err
	}
	defer file.Close()
	header.Size = it.info.Size()
	if err = archive.WriteHeader(header); err == nil {
		_, err = io.Copy(archive, untilDone{ctx, file})
	}
	return err
}

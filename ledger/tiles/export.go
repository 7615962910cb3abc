package tiles

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/dirlock"
	"github.com/sequester/sequester/ledger/receipt"
)

const (
	temporaryPrefix = ".partial-"
	// The modes are set whatever the umask: a web server runs as another user.
	fileMode, folderMode = 0o644, 0o755
	writers              = 8
)

// Export writes r's log into a folder as static files, or brings an earlier
// export up to date. Only authenticated bytes are written, and the checkpoint
// only once its tiles are durable, so the folder is a whole log at every moment.
//
// It changes nothing in a folder that holds another log, a fork or a longer log
// ([ErrConflict]), or unrelated files, or that lacks a tile or has a wrong one at
// its end. It does not read the older tiles again; [Reader.Entries] does.
func Export(ctx context.Context, r *Reader, dir string) error {
	witnessed, err := r.Witnessed(ctx)
	if err != nil {
		return err
	}
	root, err := openOrMake(dir)
	if err != nil {
		return problem.Input("use %s for the export: %w", dir, err).Hint("name a folder that you can write")
	}
	defer root.Close()
	lock, err := dirlock.Try(dir)
	if errors.Is(err, dirlock.ErrHeld) {
		// Wait only for another export. A ledger's folder is locked in the same way.
		if _, err = list(dir, root.FS()); !problem.IsInput(err) {
			lock, err = dirlock.Wait(ctx, dir)
		}
	}
	if err != nil {
		return err
	}
	defer lock.Release() //nolint:errcheck // Nothing was written through it.

	before, err := list(dir, root.FS())
	if err != nil {
		return err
	}
	if err := before.check(ctx, r, folder(dir)); err != nil {
		return err
	}
	if err := (export{root, r, before}).run(ctx, witnessed); err != nil {
		return fmt.Errorf("export to %s: %w", dir, err)
	}
	return nil
}

func openOrMake(dir string) (*os.Root, error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, folderMode); err != nil {
			return nil, err
		}
		if err := os.Chmod(dir, folderMode); err != nil {
			return nil, err
		}
	}
	// The last slash refuses a FIFO, which would block.
	return os.OpenRoot(filepath.Clean(dir) + string(filepath.Separator))
}

type export struct {
	root   *os.Root
	log    *Reader
	before *survey
}

func (e export) run(ctx context.Context, witnessed *receipt.Checkpoint) error {
	for _, name := range e.before.temporary {
		if err := e.root.Remove(name); err != nil {
			return err
		}
	}
	missing := slices.Collect(tilesBetween(e.before.size, e.log.tree.size))
	if witnessed != nil && witnessed.Size < e.log.tree.size {
		// A client that goes by that checkpoint asks for its partial tiles.
		for tile := range tilesBetween(0, witnessed.Size) {
			if now := tileAt(e.log.tree.size, tile.Level, tile.Index); tile != now && now.Width < fullWidth {
				missing = append(missing, tile)
			}
		}
	}
	if err := e.writeTiles(ctx, missing); err != nil {
		return err
	}
	// In this order "witnessed" is never ahead of "checkpoint".
	if err := e.writeCheckpoint(checkpointFile, e.log.checkpoint, e.before.checkpoint); err != nil {
		return err
	}
	if witnessed != nil && e.log.trust.Quorum() != "" {
		if err := e.writeCheckpoint(witnessedFile, witnessed, e.before.witnessed); err != nil {
			return err
		}
	}
	return e.dropPartials()
}

func (e export) writeTiles(ctx context.Context, tiles []Tile) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	folders := map[string]bool{".": true}
	for _, tile := range tiles {
		if err := e.makeFolder(path.Dir(tile.Path()), folders); err != nil || running.Err() != nil {
			return cmp.Or(group.Wait(), err, context.Cause(ctx))
		}
		if !e.before.tiles[tile] {
			group.Go(func() error {
				data, err := e.log.tree.content(running, tile)
				if err != nil {
					return err
				}
				return e.write(tile.Path(), data)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for name := range folders {
		if err := e.sync(name); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder makes a folder and its parents, and adds them all to seen.
func (e export) makeFolder(name string, seen map[string]bool) error {
	if seen[name] {
		return nil
	}
	if err := e.makeFolder(path.Dir(name), seen); err != nil {
		return err
	}
	seen[name] = true
	err := e.root.Mkdir(name, folderMode)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return cmp.Or(err, e.root.Chmod(name, folderMode))
}

// writeCheckpoint writes now, unless the folder's file says more.
func (e export) writeCheckpoint(name string, now, before *receipt.Checkpoint) error {
	if before != nil && before.Witnessed && before.Size > now.Size {
		return nil
	}
	// A copy of the ledger has the same checkpoint, without the cosignatures after it.
	if before != nil && bytes.HasPrefix(before.Signed, now.Signed) {
		return nil
	}
	if err := e.write(name, now.Signed); err != nil {
		return err
	}
	return e.sync(".")
}

// dropPartials removes the partial tiles whose full tile is there.
func (e export) dropPartials() error {
	for tile := range e.before.tiles {
		if tile.Width < fullWidth && tileAt(e.log.tree.size, tile.Level, tile.Index).Width == fullWidth {
			if err := e.root.RemoveAll(path.Dir(tile.Path())); err != nil {
				return err
			}
		}
	}
	return nil
}

// write gives a file its name only once its content is durable.
func (e export) write(name string, data []byte) error {
	temporary := temporaryPrefix + rand.Text()
	file, err := e.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Chmod(fileMode), file.Sync(), file.Close()); err == nil {
		err = e.root.Rename(temporary, name)
	}
	if err != nil {
		_ = e.root.Remove(temporary) // Failing that, the next export removes it.
	}
	return err
}

func (e export) sync(name string) error {
	dir, err := e.root.Open(name)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

package orchestrator

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// BackupOptions name the folder of a backup.
type BackupOptions struct {
	LedgerOptions
	Dir string
}

// Backup copies the ledger, with its private key, into a new folder, and returns
// the number of entries. The copy is sealed: it signs nothing. A daemon goes on
// reviewing meanwhile.
func Backup(ctx context.Context, options BackupOptions) (size uint64, err error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return 0, err
	}
	c, err := options.findDaemon(ctx)
	if err != nil {
		return 0, err
	}
	if c != nil {
		defer c.Close()
		done, err := client.DoSlowly[wire.BackedUp](ctx, c, http.MethodPost, backupsRoute, wire.Backup{Folder: dir})
		if err != nil {
			return 0, err
		}
		if _, err := ledger.ReadKey(dir); err != nil { // As in a service's own /tmp, which ends with it.
			return 0, problem.Refused("the daemon made its backup in a %s that this command does not see", dir).
				Hint("name a folder that both see, and not one under /tmp")
		}
		return done.Size, nil
	}

	state, _, err := existingLedger()
	if err != nil {
		return 0, err
	}
	log, err := options.openLedger(ctx, state.Ledger()) // Not as a journal: a backup appends nothing.
	if err != nil {
		return 0, err
	}
	if size, err = backUp(ctx, state, log, dir); err != nil {
		_ = log.Close() // It would only repeat a failure of the ledger.
		return 0, err
	}
	return size, log.Close()
}

const backupsRoute = "/v1/ledger/backups"

func backUp(ctx context.Context, state home.State, log *ledger.Ledger, dir string) (size uint64, err error) {
	if err := checkBackupPlace(dir, state, log.Key()); err != nil {
		return 0, err
	}
	return log.Backup(ctx, dir)
}

// checkBackupPlace keeps a backup out of the ledger's exports, which others read,
// and out of the folder whose loss it is for.
func checkBackupPlace(dir string, state home.State, vkey string) error {
	const hint = "name a folder elsewhere, best on another disk"
	trust, err := receipt.ParseTrust(vkey)
	if err != nil {
		return err
	}
	for at, _ := filepath.Abs(dir); at != filepath.Dir(at); at = filepath.Dir(at) {
		if resolved, err := filepath.EvalSymlinks(at); err == nil {
			at = resolved
		}
		if inside(at, state.Ledger()) {
			return problem.Input("%s is in the ledger's own folder, and would be lost with it", dir).Hint(hint)
		}
		if isExport(at, trust) {
			return problem.Input("%s is in the export %s, and a backup holds the private key", dir, at).Hint(hint)
		}
	}
	return nil
}

func isExport(dir string, trust *receipt.Trust) bool {
	path := filepath.Join(dir, "checkpoint")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	_, err := readCheckpoint(trust, path)
	return err == nil
}

// Restore makes a backup the ledger of a state folder that has none, and returns
// the number of entries. The ledger stays sealed until CatchUp or Succeed.
func Restore(ctx context.Context, options BackupOptions) (size uint64, err error) {
	if err := options.refuseBesideDaemon(ctx, stopDaemonFirst); err != nil {
		return 0, err
	}
	state, err := home.FindState()
	if err != nil {
		return 0, err
	}
	if err := state.Make(); err != nil {
		return 0, err
	}
	return unlessServed(ctx, state.Ledger(), options.OnWait, func(ctx context.Context, own ledger.Options) (uint64, error) {
		return ledger.Restore(ctx, options.Dir, own)
	})
}

// existingLedger is for commands that must not make a ledger where there is none.
func existingLedger() (state home.State, vkey string, err error) {
	if state, err = home.FindState(); err != nil {
		return "", "", err
	}
	if vkey, err = ledger.ReadKey(state.Ledger()); errors.Is(err, fs.ErrNotExist) {
		err = problem.Input("there is no ledger in %s", state.Ledger()).
			Hint("check SEQUESTER_HOME; `sequester ledger restore DIR` brings a backup in")
	}
	return state, vkey, err
}

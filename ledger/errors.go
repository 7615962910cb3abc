package ledger

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/internal/dirlock"
	"github.com/sequester/sequester/ledger/internal/head"
	"github.com/sequester/sequester/ledger/internal/signing"
	"github.com/sequester/sequester/ledger/internal/store"
)

var (
	// ErrClaimed means that a batch named a single-use key that is used up.
	ErrClaimed = errors.New("a single-use key has been claimed before")
	// ErrBusy means that another process has the ledger open.
	ErrBusy = errors.New("another process has the ledger open")
	// ErrDamaged means that the ledger's files are not as it left them.
	ErrDamaged = errors.New("the ledger is damaged")
	// ErrSealed means that the ledger is a backup, restored or retired. It can be
	// read and exported, and signs nothing new.
	ErrSealed = errors.New("the ledger is sealed")

	errClosed         = errors.New("the ledger is closed")
	errUnfinishedCopy = errors.New("the backup or restore that was writing it did not finish")
	errInTheWay       = errors.New("a file is in the way of an unfinished succession")
)

func isDamage(err error) bool {
	_, damage := errors.AsType[store.DamageError](err)
	return damage || errors.Is(err, head.ErrMalformed) || errors.Is(err, signing.ErrMalformed)
}

func isNewer(err error) bool {
	_, newer := errors.AsType[head.NewerError](err)
	return newer
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func isForbidden(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR)
}

// explain gives a failure its cure.
func (d folder) explain(err error) error {
	if err == nil {
		return nil
	}
	if isDamage(err) {
		return problem.Refused("%w: %w", ErrDamaged, err).
			Hint("if files in %s were moved or replaced, put them back", d).
			Hint("with a backup, move that whole folder aside and run: sequester ledger restore DIR, then: sequester ledger catch-up EXPORT").
			Hint("otherwise begin a new ledger and key: sequester ledger succeed; old receipts still verify with the old key")
	}

	const nothingLost = "then start sequester again; nothing that was acknowledged is lost"
	refusal := problem.Refused("cannot use the ledger in %s: %w", d, err)
	switch {
	case isNewer(err):
		return refusal.Hint("upgrade sequester; the ledger was left untouched")
	case errors.Is(err, errUnfinishedCopy):
		return refusal.Hint("run that again: sequester ledger restore DIR, or sequester ledger backup DIR")
	case errors.Is(err, errInTheWay):
		return refusal.Hint("move that file aside, " + nothingLost)
	case errors.Is(err, signing.ErrExposed):
		return refusal.Hint("if nobody else can have read it, run: chmod 600 %s", d.key())
	case isFull(err):
		return refusal.Hint("free some space on that disk, " + nothingLost)
	case isForbidden(err):
		return refusal.Hint("make that a folder whose files this user owns and can write, or set SEQUESTER_HOME to another place")
	default:
		return refusal.Hint("check that disk and the kernel's log, " + nothingLost)
	}
}

// explainBackup is for a failure to read a backup.
func (d folder) explainBackup(err error) error {
	switch {
	case isDamage(err):
		return problem.Refused("the backup in %s: %w: %w", d, ErrDamaged, err).
			Hint("restore another backup; without one, begin a new ledger and key: sequester ledger succeed")
	case errors.Is(err, errUnfinishedCopy):
		return problem.Input("%s is not a whole backup: %w", d, err).Hint("restore another backup")
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return problem.Input("there is no backup in %s", d).Hint("name a folder that was written by: sequester ledger backup DIR")
	case errors.Is(err, dirlock.ErrHeld):
		return errBusy(d)
	case errors.Is(err, fs.ErrPermission):
		return problem.Refused("cannot read the backup: %w", err).Hint("restore it as the user who made it")
	default:
		return d.explain(err)
	}
}

// explainCopy is for a failure to write a backup or a restored ledger.
func (d folder) explainCopy(err error) error {
	if err == nil {
		return nil
	}
	refusal := problem.Refused("cannot copy the ledger to %s: %w", d, err)
	switch {
	case isFull(err):
		return refusal.Hint("free some space on that disk, and try again")
	case isForbidden(err):
		return refusal.Hint("make that a folder which this user can write, and try again")
	default:
		return refusal.Hint("check that disk and the kernel's log, and try again")
	}
}

func errBusy(d folder) error {
	return problem.Refused("%w: %s", ErrBusy, d).Hint("let the other sequester finish, or stop it")
}

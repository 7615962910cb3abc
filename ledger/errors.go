package ledger

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/sequester/sequester/internal/problem"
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

	errClosed = errors.New("the ledger is closed")
)

// explain gives a failure its cure.
func (d folder) explain(err error) error {
	if err == nil {
		return nil
	}
	_, damage := errors.AsType[store.DamageError](err)
	if damage || errors.Is(err, head.ErrMalformed) || errors.Is(err, signing.ErrMalformed) {
		return problem.Refused("%w: %w", ErrDamaged, err).
			Hint("if files in %s were moved or replaced, put them back", d).
			Hint("otherwise move that whole folder aside to begin a new ledger with a new key; old receipts still verify with the old key")
	}

	const nothingLost = "then start sequester again; nothing that was acknowledged is lost"
	refusal := problem.Refused("cannot use the ledger in %s: %w", d, err)
	switch _, newer := errors.AsType[head.NewerError](err); {
	case newer:
		return refusal.Hint("upgrade sequester; the ledger was left untouched")
	case errors.Is(err, signing.ErrExposed):
		return refusal.Hint("if nobody else can have read it, run: chmod 600 %s", d.key())
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return refusal.Hint("free some space on that disk, " + nothingLost)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return refusal.Hint("make that a folder whose files this user owns and can write, or set SEQUESTER_HOME to another place")
	default:
		return refusal.Hint("check that disk and the kernel's log, " + nothingLost)
	}
}

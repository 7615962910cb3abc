package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
)

// exitCode ends a command that has already printed its answer.
type exitCode int

const (
	exitOK         exitCode = 0
	exitNo         exitCode = 1 // revise, reject, or not verified
	exitBadInput   exitCode = 2
	exitUnfinished exitCode = 3 // incomplete, refused, or an approve that does not authorize
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// unless returns c as an error if a check did not hold.
func (c exitCode) unless(held bool) error {
	if held {
		return nil
	}
	return c
}

// noIf prints an error of one of these kinds, and makes it exit 1.
func noIf(err error, kinds ...error) error {
	if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		return err
	}
	printError(err)
	return exitNo
}

// noIfTampered is noIf for the failure of a signature or a proof.
func noIfTampered(err error) error {
	return noIf(err, receipt.ErrNotVerified, tiles.ErrConflict, tiles.ErrCorrupt)
}

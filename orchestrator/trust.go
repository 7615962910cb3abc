package orchestrator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// loadTrust reads what --key names. It takes that as a path only when it is no
// key, so that a file named like the key cannot stand in for it.
func loadTrust(keyOrPath string) (*receipt.Trust, error) {
	if keyOrPath == "" {
		return nil, problem.Input("no key was given").Hint("pass --key with what `sequester ledger key` prints where the review ran")
	}
	trust, err := receipt.ParseTrust(keyOrPath)
	switch _, absent := os.Stat(keyOrPath); {
	case err == nil:
	case errors.Is(absent, fs.ErrNotExist) && !strings.ContainsAny(keyOrPath, "+\n"):
		// The text is not repeated, as it may be a secret that was pasted by mistake.
		err = fmt.Errorf("%w: it is no key, and no file has that name", receipt.ErrBadKey)
	case absent == nil:
		var text string
		if text, err = home.ReadUserText("key", keyOrPath, receipt.MaxTrustSize); err != nil {
			return nil, err
		}
		if trust, err = receipt.ParseTrust(text); text == "" {
			err = fmt.Errorf("%w: the file %s is empty", receipt.ErrBadKey, keyOrPath)
		}
	}
	switch {
	case err != nil:
		return nil, problem.Input("%w", err).Hint("--key takes what `sequester ledger key` prints, or a trust file that holds it")
	case len(trust.Logs()) == 0:
		return nil, problem.Input("the trust file names no log").Hint("add the line that `sequester ledger key` prints")
	}
	return trust, nil
}

func readReceipt(path string) ([]byte, error) {
	return home.ReadUserFile("receipt", path, receipt.MaxSize)
}

package orchestrator

import (
	"os"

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
	if _, absent := os.Stat(keyOrPath); err != nil && absent == nil {
		var text string
		if text, err = home.ReadUserText("key", keyOrPath, receipt.MaxTrustSize); err != nil {
			return nil, err
		}
		trust, err = receipt.ParseTrust(text)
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

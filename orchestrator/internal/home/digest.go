package home

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"

	"github.com/sequester/sequester/internal/problem"
)

// DigestUserFile returns the SHA-256, in hex, of a file of any size that the user
// named. kind says what it should be.
func DigestUserFile(ctx context.Context, kind, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", problem.Input("read %s: %w", kind, err).Hint("check the path and its permissions")
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // It may be a device that never ends.
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", problem.Input("read %s: %w", kind, err).Hint("name a regular file")
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

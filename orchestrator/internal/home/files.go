package home

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/wholefile"
)

// ReadUserFile reads a file that the user named, of at most limit bytes. kind
// says what it should be.
func ReadUserFile(kind, path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, problem.Input("read %s: %w", kind, err).Hint("check the path and its permissions")
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, problem.Input("read %s: %w", kind, err).Hint("name a regular file")
	}
	if int64(len(data)) > limit {
		return nil, problem.Input("%s %s is over the limit of %d bytes", kind, path, limit).Hint("check that it is the right file")
	}
	return data, nil
}

// ReadUserText is ReadUserFile for text. It returns the same string however an
// editor saved the file: UTF-8, with LF line endings and no space around it.
func ReadUserText(kind, path string, limit int64) (string, error) {
	data, err := ReadUserFile(kind, path, limit)
	if err != nil {
		return "", err
	}
	return DecodeUserText(kind+" "+path, data)
}

// DecodeUserText is ReadUserText for what has been read already, and is called what.
func DecodeUserText(what string, data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", problem.Input("%s is not UTF-8 or UTF-16 text", what).Hint("save the file as UTF-8")
	}
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)), nil
}

// Replace writes a file whole or not at all. A link at path is replaced, not
// followed.
func Replace(path string, data []byte) error { return wholefile.Replace(path, data, 0o644) }

// ReplaceDurably is Replace for a file that must outlast a power cut, in a
// folder that is made if need be.
func ReplaceDurably(path string, data []byte) error {
	return wholefile.ReplaceDurably(path, data, 0o644)
}

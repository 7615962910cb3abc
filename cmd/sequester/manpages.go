//go:build manpages

package main

import (
	"fmt"
	"os"

	"github.com/sequester/sequester/internal/manpage"
)

// Built with this tag, the program also answers `man-pages DIR DATE`. The package's
// build needs that, and no user does.
func init() {
	if len(os.Args) != 4 || os.Args[1] != "man-pages" {
		return
	}
	if err := manpage.Write(os.Args[2], rootCommand(), os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

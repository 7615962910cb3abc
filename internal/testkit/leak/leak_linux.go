// Package leak makes a sandbox's init keep a descriptor that it should have closed.
// It imports so little that it is initialised before the init confines itself.
package leak

import (
	"os"
	"slices"
	"strconv"
	"syscall"
)

// Flag has the process move the inherited descriptor that follows it to standard
// output, where it is not closed.
const Flag = "--keep-descriptor"

func init() {
	if i := slices.Index(os.Args, Flag); i > 0 {
		if fd, err := strconv.Atoi(os.Args[i+1]); err != nil || syscall.Dup3(fd, 1, 0) != nil {
			panic("the descriptor was not inherited")
		}
	}
}

package early

import "github.com/sequester/sequester/isolation/internal/guest"

// Answer is for a package's init function, and returns at once in an ordinary
// process. In a sandbox's init it confines the process there and then, so the
// packages that follow are initialised under Landlock and seccomp.
//
// If the first call comes without delay and names task, answer gets its input. It must
// be quick, and start no process. Every call that it does not get, or for which it
// returns false, goes to the Task that isolation.Main is given.
func Answer(task string, answer func(input []byte) (output []byte, ok bool)) {
	guest.Answer(task, answer)
}

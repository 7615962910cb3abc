// Package lazy keeps work out of the program's start, which every hook call and every
// sandbox pays for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern when it is first wanted.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Package early lets a sandbox's init take its first call before the whole program is
// initialised, which in a large one takes longer than building the sandbox does. The
// rest is initialised while the launcher weighs the answer. It is empty except on Linux.
//
// Of the packages whose imports are ready, Go initialises the first by import path. So a
// package runs before most libraries only if it imports nothing that sorts after them,
// directly or not: no net, os/exec, path/filepath, regexp or crypto/rand.
package early

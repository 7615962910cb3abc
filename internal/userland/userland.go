// Package userland has what ordinary programs expect of a machine, and a sandbox lacks.
package userland

import (
	"slices"
	"strings"
)

// Path is the PATH of a runtime that sets none.
const Path = "PATH=/usr/local/bin:/usr/bin:/bin"

// File is a file in a sandbox.
type File struct{ Path, Content string }

// Etc lets programs look up their own user and localhost.
func Etc(shell string) []File {
	return []File{
		{"/etc/passwd", "sandbox:x:1000:1000::/home/sandbox:" + shell + "\n"},
		{"/etc/group", "sandbox:x:1000:\n"},
		{"/etc/hosts", "127.0.0.1 localhost\n"},
	}
}

// WithDefaults returns env, and those of the defaults that it does not set.
func WithDefaults(env []string, defaults ...string) []string {
	env = slices.Clone(env)
	for _, variable := range defaults {
		if !Sets(env, variable) {
			env = append(env, variable)
		}
	}
	return env
}

// Sets reports whether env gives any value to the name of a NAME=value.
func Sets(env []string, variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.ContainsFunc(env, func(set string) bool { return strings.HasPrefix(set, name+"=") })
}

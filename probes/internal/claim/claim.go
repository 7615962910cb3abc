// Package claim holds what a bot's declaration promises about its sandbox, as plain
// values. Package probe puts them to the test.
package claim

import "github.com/sequester/sequester/isolation"

// The names of the results. They enter the ledger, so they say nothing of one bot.
const (
	WorkFolder   = "work-folder"
	Runtime      = "runtime"
	Path         = "path"
	Private      = "private"
	Sockets      = "sockets"
	Port         = "port"
	ForeignPort  = "foreign-port"
	UnlistedPort = "unlisted-port"
	UnlistedHost = "unlisted-host"
	Secrets      = "secrets"
	Disk         = "disk"
	// Absent lists what could not be probed, because it is not there. It never passes.
	Absent = "absent"
)

// Set is all that is claimed of one sandbox.
type Set struct {
	// Work are the parts of the work folder, Runtime the Task Host's files, and Paths
	// what else is granted. The sandbox may have no other writable mount.
	Work, Runtime, Paths []isolation.Mount
	// Private places must be unseen. No part of Work or Paths may lie in one.
	Private []Place
	// Ports of the machine's loopback must be reached, and Foreign ones must not. An
	// operator must have declared each, since the probes connect to it.
	Ports, Foreign []Server
	// Secrets must be neither in the environment nor in a file that a pattern in
	// Config matches. The patterns are of the sandbox's own paths.
	Secrets []Secret
	Config  []string
}

// Place is a file or folder of the machine. It need not exist.
type Place struct{ What, Path string }

// Server is a port at which something may or may not be listening.
type Server struct {
	What string
	Port uint16
}

// Secret is a credential that the probes can look for, and cannot read.
type Secret struct {
	What string
	// In is nil if the secret is not set, or is too short to be told from a word.
	In func(data []byte) bool
}

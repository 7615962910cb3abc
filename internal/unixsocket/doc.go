// Package unixsocket connects to the daemon's sockets, whose paths may be long.
package unixsocket

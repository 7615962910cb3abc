package client

import (
	"cmp"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

// An ending says in one word why a terminal ended. Most are the agent's.
type ending string

const (
	exited       ending = "exited"
	closed       ending = "closed"
	used         ending = "used"
	busy         ending = "busy"
	sandboxEnded ending = "sandbox-ended"
	badRead      ending = "relay"
	failed       ending = "failed"
	stopped      ending = "stopped"
	lost         ending = "lost"

	// These are this side's own.
	left        ending = "left"
	interrupted ending = "interrupted"
	unread      ending = "unread"
	broken      ending = "broken"
)

func (e ending) Error() string {
	switch e {
	case exited:
		return "the shell exited"
	case closed:
		return "the requester left"
	case used:
		return "the grant is already used"
	case sandboxEnded:
		return "the sandbox has ended"
	case busy:
		return "the sandbox has another terminal"
	case badRead:
		return "the daemon could not read the roster, the delegation and the grant from the relay in time"
	case failed:
		return "the daemon could not start a shell"
	case stopped:
		return "the daemon stopped"
	case left:
		return "you left"
	case interrupted:
		return "this command was told to stop"
	case lost:
		return "the relay or the other end stopped answering"
	case unread:
		return "the sandbox does not read what is typed"
	case broken:
		return "this machine's terminal failed"
	}
	return protocol.Refusal(cmp.Or(e, "the agent gave no reason")).Error()
}

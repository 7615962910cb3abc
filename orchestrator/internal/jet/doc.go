// Package jet carries requests, tickets and objects between one daemon and its workers
// over NATS JetStream. It knows nothing of what they mean.
//
// The daemon opens a [Hub] and each worker dials a [Spoke]. All names on the server hold
// the daemon's key, so several daemons can share one.
//
// NATS is trusted with secrecy and with delivery, and with nothing else:
//
//   - A request and its reply are signed. A server can drop, delay or repeat a request,
//     even to a later daemon with the same key, so answering one must be idempotent.
//   - A ticket is only a hint that a job may be had. Whether a worker gets the job is for
//     the daemon to say, in a reply.
//   - An object is checked against a size and a digest that came in a reply.
//
// [Permissions] keeps a worker from storing or removing anything, and from reading what
// others ask and are told. It can still read every object, take or acknowledge any ticket,
// and have the server flood any subject of the account but JetStream's own.
package jet

import "errors"

// MaxMessage is the size of the largest request or reply.
const MaxMessage = 16 << 20

var (
	// ErrTooLarge is that of a request or a reply past MaxMessage.
	ErrTooLarge = errors.New("a message between a worker and its daemon may have at most 16 MiB")
	// ErrGone is that of a lane or an object which NATS does not have.
	ErrGone = errors.New("NATS does not have it")
)

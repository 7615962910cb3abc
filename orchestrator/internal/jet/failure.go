package jet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/problem"
)

const (
	// tryTime is how long one exchange with a server may take.
	tryTime = 3 * time.Second
	// patience outlasts the election that follows the loss of a node.
	patience   = 30 * time.Second
	retryPause = 200 * time.Millisecond
)

// The codes of JetStream's errors that its client has no name for.
const (
	codeNoPeers     jetstream.ErrorCode = 10005
	codeNoStorage   jetstream.ErrorCode = 10047
	codeNoCluster   jetstream.ErrorCode = 10074
	codeStoreFailed jetstream.ErrorCode = 10077
)

func hasCode(err error, code jetstream.ErrorCode) bool {
	e, ok := errors.AsType[*jetstream.APIError](err)
	return ok && e.ErrorCode == code
}

// denial is a server's refusal of a subject. It comes apart from the request, which only
// times out.
type denial struct {
	at  time.Time
	err error
}

// final marks an error that another try would not cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// try gives one exchange its time, and names the cause if it fails.
func (l *link) try(ctx context.Context, limit time.Duration, exchange func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := exchange(ctx)
	switch d := l.denial.Load(); {
	case err == nil:
		return nil
	case d != nil && d.at.After(began):
		return final{d.err}
	case l.conn.IsClosed():
		return final{errors.Join(nats.ErrConnectionClosed, l.conn.LastError())}
	case !l.conn.IsConnected():
		return errDisconnected()
	}
	return explainJetStream(err)
}

// retry repeats an exchange until it succeeds, fails for good, or ctx ends. A slow link
// gets more time with each try.
func (l *link) retry(ctx context.Context, exchange func(context.Context) error) error {
	var last error
	for limit := tryTime; ; limit = min(limit+time.Second, patience) {
		err := l.try(ctx, limit, exchange)
		if _, isFinal := errors.AsType[final](err); err == nil || isFinal {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !pause(ctx, retryPause) {
			return fmt.Errorf("%w (%w)", last, context.Cause(ctx))
		}
	}
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func errDisconnected() error {
	return problem.Refused("no NATS server can be reached").Hint("check that one is running, and the network")
}

func errNoJetStream() error {
	return problem.Refused("JetStream is off on the NATS server").
		Hint("add `jetstream { store_dir: DIR }` to its configuration, and enable it for the account if it has accounts")
}

func explainJetStream(err error) error {
	switch {
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return final{errNoJetStream()}
	case hasCode(err, codeNoCluster):
		return final{problem.Refused("%w", err).Hint("ask for one replica, or run a cluster")}
	case hasCode(err, codeNoPeers):
		return problem.Refused("%w", err).Hint("start every node of the cluster, or ask for fewer replicas")
	case hasCode(err, codeNoStorage), hasCode(err, codeStoreFailed):
		return problem.Refused("%w", err).Hint("give JetStream more disk, or raise its max_file_store")
	case errors.Is(err, context.DeadlineExceeded):
		return problem.Refused("JetStream does not answer").Hint("more than half of a cluster's nodes must be running")
	}
	return err
}

func (l *link) explainDenial(err error) error {
	return problem.Refused("the key %s lacks a permission: %w", l.id.key, err).
		Hint("give every NATS server the authorization block for the daemon %s and its workers, and reload it", string(l.names))
}

func (l *link) explainConnect(servers string, err error) error {
	refused := func(cause string) *problem.Error {
		return problem.Refused("connect to NATS at %s: %s", servers, cause)
	}
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	failed := problem.Refused("connect to NATS at %s: %w", servers, err)
	switch {
	case errors.Is(err, nats.ErrSecureConnWanted):
		return refused("the server offers no TLS").Hint("add `tls { cert_file: FILE, key_file: FILE }` to its configuration")
	case errors.Is(err, nats.ErrNkeysNotSupported):
		return refused("the server does not demand a key of its clients").
			Hint("give it the authorization block for the daemon and its workers, and no no_auth_user")
	case errors.Is(err, nats.ErrAuthorization):
		return refused("the key " + l.id.key + " is not authorized").Hint("add it to the authorization block of every server, and reload them")
	case unknownCA:
		return refused("the server's certificate is from an unknown CA").Hint("name the PEM file of the CA that signed it")
	case unverified:
		return failed.Hint("give the server a current certificate for the name or address in its URL")
	}
	return failed.Hint("check the address, and that nats-server is running there")
}

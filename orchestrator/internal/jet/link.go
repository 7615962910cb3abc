package jet

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
)

// Options say how to reach NATS. Every connection is TLS, whatever the scheme or the host.
type Options struct {
	// URLs are the only servers used. Those that a server names are not, since it first
	// names them before TLS begins.
	URLs     []string
	CA       string // the path of a PEM file, or "" for the system's roots
	Identity *Identity
	Logger   *slog.Logger // may be nil
}

// CheckURL accepts the address of a NATS server. Its error never quotes text, which may
// hold a password.
func CheckURL(text string) error {
	const form = "write it as nats://HOST or nats://HOST:PORT"
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return problem.Input("the address of a NATS server holds a user or a password").Hint("leave them out: the key logs in")
	case err != nil || u.Scheme != "nats" && u.Scheme != "tls":
		return problem.Input("the address of a NATS server is no nats:// or tls:// URL").Hint(form)
	case u.Hostname() == "" || strings.ContainsAny(text, ",?#") || u.Path != "" && u.Path != "/":
		return problem.Input("the address of a NATS server has more or less than a host and a port").Hint(form)
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "4222"), 10, 16); err != nil || port == 0 {
		return problem.Input("the port of a NATS server is not between 1 and 65535").Hint(form)
	}
	return nil
}

// link is a connection that outlasts the loss of any server.
type link struct {
	names
	conn *nats.Conn
	js   jetstream.JetStream
	id   *Identity
	log  *slog.Logger

	denial  atomic.Pointer[denial] // the latest
	warned  sync.Map               // when, by message
	cutting sync.Mutex             // keeps the frames of two messages from mingling
}

func connect(ctx context.Context, o Options, n names) (*link, error) {
	if len(o.URLs) == 0 || o.Identity == nil {
		return nil, errors.New("a connection to NATS needs a server and an identity")
	}
	secure, err := tlsConfig(o.CA)
	if err != nil {
		return nil, err
	}
	l := &link{names: n, id: o.Identity, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	options := l.natsOptions(secure)
	for _, text := range o.URLs {
		if err := CheckURL(text); err != nil {
			return nil, err
		}
		_, host, _ := strings.Cut(strings.TrimSuffix(text, "/"), "://")
		options.Servers = append(options.Servers, "tls://"+host)
	}
	if l.conn, err = await(ctx, options); err != nil {
		return nil, l.explainConnect(strings.Join(o.URLs, ", "), err)
	}
	if !l.conn.AuthRequired() {
		err = l.explainConnect(strings.Join(o.URLs, ", "), nats.ErrNkeysNotSupported)
	} else {
		l.js, err = jetstream.New(l.conn)
	}
	if err != nil {
		l.conn.Close()
		return nil, err
	}
	return l, nil
}

func tlsConfig(ca string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca == "" {
		return config, nil
	}
	const cure = "name the PEM file of the CA that signed the NATS servers' certificates"
	pem, err := os.ReadFile(ca)
	if err != nil {
		return nil, problem.Input("read the CA: %w", err).Hint(cure)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
		return nil, problem.Input("%s holds no certificate", ca).Hint(cure)
	}
	return config, nil
}

func (l *link) natsOptions(secure *tls.Config) nats.Options {
	o := nats.GetDefaultOptions()
	o.Name, o.InboxPrefix = "sequester", l.inbox(l.id.key)
	o.Secure, o.TLSConfig, o.IgnoreDiscoveredServers = true, secure, true
	o.Nkey, o.SignatureCB = l.id.key, l.id.signNonce
	o.MaxReconnect, o.IgnoreAuthErrorAbort = -1, true
	o.ReconnectWait, o.ReconnectJitterTLS = 250*time.Millisecond, 250*time.Millisecond
	// Nothing waits for a reconnection: it could arrive after its sender had given up.
	o.ReconnectBufSize = -1
	// A server that hangs is left within seconds.
	o.Timeout, o.FlusherTimeout, o.ReconnectOnFlusherError = tryTime, 2*tryTime, true
	o.PingInterval, o.MaxPingsOut = 2*time.Second, 2
	o.NoCallbacksAfterClientClose = true

	o.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			err = l.explainDenial(err)
			l.denial.Store(&denial{time.Now(), err})
		}
		l.warn("NATS reports an error", err)
	}
	o.DisconnectedErrCB = func(_ *nats.Conn, err error) {
		if err != nil {
			l.warn("lost the connection to NATS", err)
		}
	}
	o.ReconnectErrCB = func(_ *nats.Conn, err error) { l.warn("cannot reconnect to NATS", err) }
	o.ReconnectedCB = func(conn *nats.Conn) {
		if conn.IsConnected() && !conn.AuthRequired() {
			l.warn("left a NATS server", l.explainConnect(conn.ConnectedUrl(), nats.ErrNkeysNotSupported))
			_ = conn.ForceReconnect() // It fails only once the link is closed.
			return
		}
		l.log.Info("reconnected to NATS", "server", conn.ConnectedUrl())
	}
	return o
}

// await connects, which the library cannot be made to give up.
func await(ctx context.Context, options nats.Options) (*nats.Conn, error) {
	type outcome struct {
		conn *nats.Conn
		err  error
	}
	done := make(chan outcome)
	go func() {
		conn, err := options.Connect()
		select {
		case done <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case o := <-done:
		return o.conn, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// warn logs each message at most once a minute, since others decide how often it is due.
func (l *link) warn(message string, err error) {
	if last, ok := l.warned.Load(message); ok && time.Since(last.(time.Time)) < time.Minute {
		return
	}
	l.warned.Store(message, time.Now())
	l.log.Warn(message, "error", safetext.Clip(safetext.Line(err.Error()), 500), "hints", problem.Hints(err))
}

// room is how much one NATS message may carry. It leaves half of max_payload for headers.
func (l *link) room() int { return int(max(min(l.conn.MaxPayload(), 1<<20)/2, 256)) }

// send stops between two frames once ctx has ended.
func (l *link) send(ctx context.Context, m message, subject, reply string) error {
	room := l.room()
	if len(m.body) > room {
		l.cutting.Lock()
		defer l.cutting.Unlock()
	}
	return m.cut(l.id, room, func(data []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return l.conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: data})
	})
}

// settle waits until the server has handled all that was sent, and reports what it denied.
func (l *link) settle() error {
	err := l.conn.FlushTimeout(2 * tryTime)
	if last := l.conn.LastError(); errors.Is(last, nats.ErrPermissionViolation) {
		return l.explainDenial(last)
	}
	return err
}

func (l *link) close() {
	if l.conn.IsConnected() {
		_ = l.conn.FlushTimeout(time.Second) // A ticket whose acknowledgement is lost comes again.
	}
	l.conn.Close()
}

package supervise

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

func loopback(last byte, port uint16) string {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, last}), port).String()
}

// PortAnswers reports whether a port of 127.0.0.1 takes a connection.
func PortAnswers(ctx context.Context, port uint16) bool {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", loopback(1, port))
	return err == nil && conn.Close() == nil
}

// CheckPortFree fails if a server could not listen on a port of 127.0.0.1.
func CheckPortFree(ctx context.Context, port uint16) error { return tryBind(ctx, loopback(1, port)) }

// PortIsWideOpen reports whether the server on a port listens on every address, as then
// no other address of loopback can be bound.
func PortIsWideOpen(ctx context.Context, port uint16) bool {
	return errors.Is(tryBind(ctx, loopback(2, port)), syscall.EADDRINUSE)
}

func tryBind(ctx context.Context, address string) error {
	// A child that was forked meanwhile would keep the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

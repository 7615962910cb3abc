package natscluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// freePort picks a port that stays free while its node is down: below the kernel's ephemeral
// range, and with its UDP twin held as a claim that other tests' processes see.
func freePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := 10_000 + rand.IntN(20_000)
		address := fmt.Sprintf("127.0.0.1:%d", port)
		claim, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			_ = listener.Close()
			return port
		}
	}
	t.Fatal("no port is free on loopback")
	return 0
}

package config

import (
	"strings"
	"testing"
)

func TestTerminalSettings(t *testing.T) {
	const (
		npub = "npub10xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqpkge6d"
		hex  = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
	)
	if s, err := serveOf("version: 1\n"); err != nil || s.Terminal != nil {
		t.Errorf("terminals are not off by default: %v", err)
	}
	for text, want := range map[string]Terminal{
		"owner: " + npub: {Owner: hex},
		"owner: " + strings.ToUpper(hex) + ", listen: ' 127.0.0.1:8480'": {Owner: hex, Listen: "127.0.0.1:8480"},
		"owner: " + hex + ", relay: 'wss://relay.example.com'":           {Owner: hex, Relay: "wss://relay.example.com"},
	} {
		if s, err := serveOf("terminal: {" + text + "}"); err != nil || *s.Terminal != want {
			t.Errorf("%s: %+v, %v", text, s, err)
		}
	}
	for text, want := range map[string]string{
		"listen: '127.0.0.1:1'":                                            "terminal.owner is missing",
		"owner: nsec1private":                                              "this is a secret key",
		"owner: private":                                                   "not a public key",
		"owner: " + npub + ", listen: 8480":                                "HOST:PORT",
		"owner: " + npub + ", relay: 'ws://relay.example.com'":             "without TLS",
		"owner: " + npub + ", relay: 'wss://me:private@relay.example.com'": "not a WebSocket URL",
		"owner: " + npub + ", relay: 'wss://a.example', listen: ':1'":      "exclude each other",
	} {
		_, err := serveOf("version: 1\nterminal: {" + text + "}")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

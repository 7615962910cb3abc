package config

import (
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func serveOf(text string) (*Serve, error) {
	f, err := parse("/etc/sequester/config.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return f.serve("/state")
}

func TestServeSettings(t *testing.T) {
	s, err := serveOf(strings.ReplaceAll("\ufeff"+`repositories: {app.git: example.com/app}
Serve:
  TLS-Cert: cert.pem
  tls_key: /keys/key.pem
  users: {Ann: Operator}
  queue: 2
  daily: {jobs: 5, tokens: 9_000_000_000, money: 2.50}
  daily_for: {"Token: CI": {jobs: Unlimited, money: 10}, "user:Ann": {jobs: 1}}
  retention: {packets: Forever, transcripts: 90D}
`, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if s.Socket != "/state/daemon.sock" || s.TLSCert != "/etc/sequester/cert.pem" || s.Users["Ann"] != wire.Operator || s.QueuePerSubmitter != 1 ||
		s.Repositories["example.com/app"] != "/etc/sequester/app.git" || s.Retention != (Retention{Transcripts: 90 * 24 * time.Hour}) ||
		s.Budget("user:Ann").Jobs != 1 || s.Budget("token:ci") != (Allowance{Tokens: 9e9, Money: 10e6}) || s.Budget("owner") != (Allowance{Jobs: 5, Tokens: 9e9, Money: 2.5e6}) {
		t.Errorf("%+v", s)
	}
}

func TestBadServeSettingsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"serve: {listen: 8478}":                              "HOST:PORT",
		"serve: {tls_cert: a.pem}":                           "go together",
		"serve: {users: {ann: admin}}":                       "unknown role",
		"serve: {queue_per_submitter: 1001}":                 "more than serve.queue",
		"serve: {uploads: {total: 1MiB}}":                    "less than serve.max_upload",
		"serve: {daily: {jobs: 0}}":                          "above zero",
		"serve: {daily: {money: 0.00}}":                      "above zero",
		"serve: {daily_for: {ci: {jobs: 1}}}":                "no submitter's name",
		"serve: {daily_for: {'user:ann': {jobs: 1}}}":        "not in serve.users",
		"serve: {daily_for: {'token:a': {}, 'token:A': {}}}": "two budgets",
		"serve: {retention: {packets: 0d}}":                  "above zero",
		"serve: {retention: {packets: -1h}}":                 "above zero",
		"serve: {retention: {transcripts: 30}}":              "with its unit",
		"repositories: {one: app, the-other: app}":           "two folders",
	} {
		if _, err := serveOf("\n" + text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

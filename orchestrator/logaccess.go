package orchestrator

import (
	"crypto/x509"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const maxTokenBytes = 4 << 10

// LogAccess says where a published log is.
type LogAccess struct {
	// Location is an export's folder, or a URL.
	Location string
	// TokenFile holds the bearer token for a log that is not public. Without it, a URL
	// under SEQUESTER_DAEMON is sent SEQUESTER_TOKEN.
	TokenFile string
}

func (a LogAccess) source() (_ tiles.Source, err error) {
	options := tiles.Options{Location: a.Location}
	if strings.HasPrefix(strings.ToLower(a.Location), "https://") {
		if options.RootCAs, err = (client.Options{}).Roots(x509.SystemCertPool); err != nil {
			return nil, err
		}
	}
	if a.TokenFile == "" {
		if options.Token, err = client.TokenFor(a.Location); err != nil {
			return nil, err
		}
	} else {
		if options.Token, err = home.ReadUserText("token", a.TokenFile, maxTokenBytes); err != nil {
			return nil, err
		}
		if options.Token == "" {
			return nil, problem.Input("the token file %s is empty", a.TokenFile).Hint("put in it the token that the log's operator gave you")
		}
	}
	return tiles.Open(options)
}

package orchestrator

import (
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const maxTokenBytes = 4 << 10

// LogAccess says where a published log is.
type LogAccess struct {
	// Location is an export's folder, or a URL.
	Location string
	// TokenFile holds the bearer token for a log that is not public.
	TokenFile string
}

func (a LogAccess) source() (tiles.Source, error) {
	options := tiles.Options{Location: a.Location}
	if a.TokenFile != "" {
		var err error
		if options.Token, err = home.ReadUserText("token", a.TokenFile, maxTokenBytes); err != nil {
			return nil, err
		}
		if options.Token == "" {
			return nil, problem.Input("the token file %s is empty", a.TokenFile).Hint("put in it the token that the log's operator gave you")
		}
	}
	return tiles.Open(options)
}

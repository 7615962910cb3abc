package main

import (
	"fmt"
	"strings"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/ledger/receipt"
)

// checkpointJSON is a signed state of the log.
type checkpointJSON struct {
	Origin   string           `json:"origin"`
	Size     uint64           `json:"size"`
	Cosigned []actor.Cosigned `json:"cosigned"`
	Absent   []string         `json:"absent"`
}

func checkpointOf(c *receipt.Checkpoint) checkpointJSON {
	out := checkpointJSON{Origin: c.Origin, Size: c.Size, Absent: c.Absent}
	for _, cosignature := range c.Cosignatures {
		out.Cosigned = append(out.Cosigned, actor.Cosigned{Witness: cosignature.Witness, Time: cosignature.Time})
	}
	return out
}

func (c checkpointJSON) describe() string {
	text := fmt.Sprintf("%d entries of %s", c.Size, c.Origin)
	if len(c.Cosigned) > 0 {
		text += ", cosigned by " + describeCosigned(c.Cosigned)
	}
	return text
}

func describeCosigned(cosignatures []actor.Cosigned) string {
	names := make([]string, len(cosignatures))
	for i, c := range cosignatures {
		names[i] = c.Witness
	}
	return strings.Join(names, ", ")
}

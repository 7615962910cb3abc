package entry

const originType = "sequester/origin/v1"

// Origin begins a lineage. It is in the batch of Job, the lineage's first attempt.
type Origin struct {
	Head
	Lineage string
	// Unknown is true if there may have been attempts that this log does not hold.
	Unknown bool
}

// Type implements Entry.
func (*Origin) Type() string { return originType }

func (e *Origin) lines(c *codec) {
	text(c, "lineage", &e.Lineage, isDigest)
	earlier := ""
	if e.Unknown {
		earlier = "unknown"
	}
	if text(c, "earlier", &earlier, oneOf("", "unknown")); c.reading {
		e.Unknown = earlier != ""
	}
}

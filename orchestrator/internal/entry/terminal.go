package entry

const (
	terminalType    = "sequester/terminal/v1"
	terminalEndType = "sequester/terminal-end/v1"
)

// Terminal uses up an owner's grant, before a shell starts in the sandbox Identity. Its
// Job is that of the review or the seat, and empty for a run or a bot.
type Terminal struct {
	Head
	Identity string
	// Grant is a Nostr event's id, and the other two are public keys.
	Grant, Requester, Owner string
}

// Type implements Entry.
func (*Terminal) Type() string { return terminalType }

func (e *Terminal) lines(c *codec) {
	text(c, "identity", &e.Identity, isWord)
	text(c, "grant", &e.Grant, isDigest)
	text(c, "requester", &e.Requester, isDigest)
	text(c, "owner", &e.Owner, isDigest)
}

// TerminalEnd comes once the terminal's processes are gone.
type TerminalEnd struct {
	Head
	Grant, Reason string
	// BytesIn were typed, and BytesOut were shown.
	BytesIn, BytesOut int64
}

// Type implements Entry.
func (*TerminalEnd) Type() string { return terminalEndType }

func (e *TerminalEnd) lines(c *codec) {
	text(c, "grant", &e.Grant, isDigest)
	text(c, "reason", &e.Reason, isWord)
	number(c, "in", &e.BytesIn)
	number(c, "out", &e.BytesOut)
}

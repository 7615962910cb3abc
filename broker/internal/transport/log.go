package transport

import (
	"bytes"
	"io"
	"log"
	"sync"
)

// guardLog keeps a provider's stray bytes out of the standard logger, to which net/http
// writes with no way to choose another.
var guardLog = sync.OnceFunc(installGuard)

func installGuard() { log.SetOutput(quoteless{log.Writer()}) }

type quoteless struct{ io.Writer }

// Write gets one message at a time.
func (q quoteless) Write(message []byte) (int, error) {
	const stray = "Unsolicited response received on idle HTTP channel"
	before, _, found := bytes.Cut(message, []byte(stray))
	if !found {
		return q.Writer.Write(message)
	}
	_, err := io.WriteString(q.Writer, string(before)+stray+"\n")
	return len(message), err
}

// Package later tells a file that a later release wrote from one that is damaged. The
// cure for damage is often to delete the file, which must not be advised for one that
// an upgrade would read. docs/compatibility.md lists the formats.
package later

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// ErrFormat is in the chain of each error of this package.
var ErrFormat = errors.New("a later version of sequester wrote it")

// Format refuses data whose first line, or JSON member "format", names a higher version of
// known, which is like "sequester/tokens/v1". It has no other opinion of the data.
func Format(what string, data []byte, known string) error {
	var head struct{ Format string }
	if json.Unmarshal(data, &head) != nil {
		line, _, _ := bytes.Cut(data, []byte("\n"))
		head.Format = string(line)
	}
	family := strings.TrimRight(known, "0123456789")
	digits, related := strings.CutPrefix(head.Format, family)
	if !related || number(digits) <= number(known[len(family):]) {
		return nil
	}
	return refuse(what, fmt.Sprintf("its format is %s, and this one reads %s", head.Format, known))
}

// Version is Format for JSON whose member "version" is a number.
func Version(what string, data []byte, known int) error {
	var head struct{ Version int }
	if readable := json.Unmarshal(data, &head) == nil; !readable || head.Version <= known {
		return nil
	}
	return refuse(what, fmt.Sprintf("its version is %d, and this one reads %d", head.Version, known))
}

// number is 0 for what is none.
func number(digits string) uint64 {
	n, err := strconv.ParseUint(digits, 10, 32)
	if err != nil {
		return 0
	}
	return n
}

func refuse(what, versions string) error {
	return problem.Refused("read %s: %w: %s", what, ErrFormat, versions).Hint("upgrade sequester, and keep the file as it is")
}

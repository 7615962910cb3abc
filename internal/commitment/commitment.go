// Package commitment lets a ledger entry stand for values that it must not show.
package commitment

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Of hides fields from whoever lacks the salt. It is HMAC-SHA256, keyed with the
// salt's hex digits, over the fields as netstrings.
func Of(salt string, fields ...string) string {
	mac := hmac.New(sha256.New, []byte(salt))
	for _, field := range fields {
		fmt.Fprintf(mac, "%d:%s,", len(field), field)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

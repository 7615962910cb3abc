package wire

import (
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

// FuzzUnmarshal holds that whatever is accepted means the same to a lax parser.
func FuzzUnmarshal(f *testing.F) {
	for _, seed := range []string{`{"repository":"r","again":true}`, `{"a":1,"a":2}`, `{"base":"\ud83d\ude00"} `, `{} {}`, "\"\xff\"", ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var strict, lax Submit
		if Unmarshal(data, &strict) != nil {
			return
		}
		if err := json.Unmarshal(data, &lax); err != nil || !reflect.DeepEqual(strict, lax) || !utf8.Valid(data) {
			t.Errorf("%+v is not %+v: %v", strict, lax, err)
		}
	})
}

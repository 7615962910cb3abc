package frozen

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// listener keeps what a test would have failed with.
type listener struct {
	testing.TB
	said string
}

func (l *listener) Errorf(format string, args ...any) { l.said += fmt.Sprintf(format, args...) }
func (l *listener) Fatalf(format string, args ...any) { l.Errorf(format, args...) }

func TestHoldTellsARemovalFromAnAddition(t *testing.T) {
	file := filepath.Join(t.TempDir(), "surface")
	if err := os.WriteFile(file, []byte("a\r\nb\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for lines, want := range map[string]string{"b a": "", "a": "put them back:\nb", "a b c": "-record-surface` in this package:\nc"} {
		l := &listener{TB: t}
		if Hold(l, file, strings.Fields(lines)); !strings.HasSuffix(l.said, want) || (l.said == "") != (want == "") {
			t.Errorf("%s: %q, want %q", lines, l.said, want)
		}
	}
}

func TestEachConventionCanBeBroken(t *testing.T) {
	type inner struct {
		Index int `json:"index"`
	}
	fields := Fields(reflect.TypeFor[struct {
		inner
		Untagged  string
		Time      int64         `json:"time"`
		CreatedAt time.Time     `json:"created_at"`
		Wait      time.Duration `json:"wait"`
		Job       int           `json:"job,omitempty"`
	}]())
	if len(fields) != 6 {
		t.Fatal(fields)
	}
	for _, f := range fields {
		if f.Fault() == "" {
			t.Errorf("%v passed", f)
		}
	}
}

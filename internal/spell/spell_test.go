package spell

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestLongNamesStayApart(t *testing.T) {
	pad := strings.Repeat("é", 100)
	a, b := Name(pad+"a"+pad+".go"), Name(pad+"b"+pad+".go")
	if a == b || !Valid(a) || !strings.HasSuffix(a, "é.go") || Name(a) == a {
		t.Errorf("%q and %q", a, b)
	}
}

// A spelling that can be read back is shared by no two paths.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"plain", "a\nb", "%0A", "%25", "%20", "%~", "%%0A", "%0\n", "\xff\u202e\ufffd"} {
		f.Add(seed)
	}
	escape := regexp.MustCompile(`%([01][0-9A-F]|25|7F|[89A-F][0-9A-F])`)
	f.Fuzz(func(t *testing.T, raw string) {
		spelled := Text(raw)
		back := escape.ReplaceAllStringFunc(spelled, func(s string) string {
			c, _ := strconv.ParseUint(s[1:], 16, 8)
			return string([]byte{byte(c)})
		})
		if back != raw || !Printable(spelled) || strings.Contains(spelled, "%~") || len(Name(raw)) > maxName {
			t.Errorf("%q is spelled %q", raw, spelled)
		}
	})
}

package tty

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// shown also demands that it makes no difference where the output is cut.
func shown(t *testing.T, output string) string {
	t.Helper()
	whole := new(screen).filter(nil, []byte(output))
	var s screen
	var cut []byte
	for _, b := range []byte(output) {
		cut = s.filter(cut, []byte{b})
	}
	if string(cut) != string(whole) {
		t.Errorf("%q shows %q whole, and %q byte by byte", output, whole, cut)
	}
	return string(whole)
}

const drawing = "é漢🙂\a\b\t\r\n\x1b[?1049h\x1b[2J\x1b[1000;1000H\x1b[1;38:2::1:2:3;48;2;255;255;255m\x1b(0q\x1b(B\x1b7\x1bM\x1b[4h\x1b[6 q\x1b[2;9r"

func TestScreenShowsOnlyWhatDraws(t *testing.T) {
	if got := shown(t, drawing); got != drawing {
		t.Errorf("%q", got)
	}
	for _, hidden := range []string{
		"\x1b]52;c;cm0K\a", "\x1b]52;c;?\x1b\\", "\x1b]0;title\a", "\x1bktitle\x1b\\", "\x1bP$qm\x1b\\", "\x1b_Ga=q\x1b\\",
		"\x1bPtmux;\x1b\x1b]52;c;cm0K\a\x1b\\", "\x1b[6n", "\x1b[c", "\x1b[>c", "\x1b[21t", "\x1b[?u", "\x1b[>1u", "\x1b[>4;2m", "\x1b[?4m",
		"\x1b[>0q", "\x1b[?1$p", "\x1b[?1004h", "\x1b[?2l", "\x1b[5i", "\x1bZ", "\x05", "\u009b", "\u009d", "\x1b%@", "\x1b[2000000000b",
		"\x1b[" + strings.Repeat("1;", maxSequence) + "m",
	} {
		if got := shown(t, "a"+hidden+"b"); got != "ab" {
			t.Errorf("%q shows %q", hidden, got)
		}
	}
	for output, want := range map[string]string{
		"\x1b[?1004;25;2048l": "\x1b[?25l", "\x9b6n": "\ufffd6n", "\xe6a": "\ufffda", "\x1b]0;lost\nfound": "\nfound",
		"\x1b\x1b[6n[6n": "[6n", "\x1b[\x056n": "6n", "a\x1b[1": "a",
	} {
		if got := shown(t, output); got != want {
			t.Errorf("%q shows %q, want %q", output, got, want)
		}
	}
}

func TestUndoLeavesOnlyAnAlternateScreenThatIsShown(t *testing.T) {
	for output, want := range map[string]bool{"": false, "\x1b[?1;1049h": true, "\x1b[?1049h\x1b[?1049l": false} {
		var s screen
		if s.filter(nil, []byte(output)); strings.Contains(s.undo(), "\x1b[?1049l") != want {
			t.Errorf("after %q: %q", output, s.undo())
		}
	}
}

func FuzzScreen(f *testing.F) {
	f.Add(drawing + "\x1b]52;c;?\a\x1b[6n\xc2\x9b")
	harmless := regexp.MustCompile(`\x1b(\[[0-9;:]*[@-MPSTXZ\x60abd-fmrsu]|\[(4|\?\d+)[hl]|\[\d q|[78=>DEM]|[()][0B])`)
	control := regexp.MustCompile(`[\x00-\x06\x10-\x1f\x7f-\x9f]`)
	f.Fuzz(func(t *testing.T, output string) {
		got := shown(t, output)
		if !utf8.ValidString(got) || control.MatchString(harmless.ReplaceAllString(got, "")) || shown(t, got) != got {
			t.Errorf("%q shows %q", output, got)
		}
	})
}

func TestTheEscapeCountsOnlyAtALinesStart(t *testing.T) {
	for typed, want := range map[string]string{"~.": "LEFT", "ls\r~.": "ls\rLEFT", "cd ~.": "cd ~.", "~~.": "~.", "~/x": "~/x", "~\r~.": "~\rLEFT"} {
		var k keys
		got := ""
		for _, b := range []byte(typed) {
			send, leave := k.filter([]byte{b})
			if got += string(send); leave {
				got += "LEFT"
			}
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
}

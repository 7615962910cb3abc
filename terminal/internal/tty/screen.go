package tty

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	esc = 0x1b
	// maxSequence is room for the longest colour change.
	maxSequence = 96
)

// screen passes on text and the sequences that draw, and nothing else. What it leaves out
// includes every question that a terminal would answer by typing, and every string: the
// clipboard, the title, links, files and key definitions. A sequence is held until it is
// whole, so the user's terminal is never left in the middle of one.
type screen struct {
	held     []byte // an unfinished sequence or character
	inString bool
	// alternate is the mode that chose the alternate screen, while that is shown.
	alternate string
}

// filter appends to out what may be shown of data.
func (s *screen) filter(out, data []byte) []byte {
	for _, b := range data {
		out = s.step(out, b)
	}
	return out
}

func (s *screen) step(out []byte, b byte) []byte {
	if s.inString {
		// A line's end ends a string too, so that a stray byte cannot blank the screen for good.
		s.inString = b != '\a' && b != esc && b != '\n'
		if s.inString || b == '\a' {
			return out
		}
	}
	if len(s.held) > 0 && s.held[0] == esc {
		if b >= ' ' && b <= '~' {
			return s.extend(out, b)
		}
		s.held = s.held[:0]
	}
	if len(s.held) > 0 && utf8.RuneStart(b) {
		out, s.held = utf8.AppendRune(out, utf8.RuneError), s.held[:0]
	}
	switch {
	case b == esc:
		s.held = append(s.held, b)
	case b >= utf8.RuneSelf:
		if s.held = append(s.held, b); utf8.FullRune(s.held) {
			if r, _ := utf8.DecodeRune(s.held); r >= 0xa0 { // Below are the 8-bit controls.
				out = utf8.AppendRune(out, r)
			}
			s.held = s.held[:0]
		}
	case b >= ' ' && b <= '~', b >= '\a' && b <= 0x0f: // From the bell to shift-in.
		out = append(out, b)
	}
	return out
}

// extend adds a printable byte to the held sequence, and judges it if that was its last.
func (s *screen) extend(out []byte, b byte) []byte {
	first := len(s.held) == 1
	control := !first && s.held[1] == '['
	switch {
	case first && strings.IndexByte("]PX^_k", b) >= 0:
		s.inString = true
	case b < '0', control && b < '@', first && b == '[':
		if len(s.held) < maxSequence {
			s.held = append(s.held, b)
		}
		return out
	case len(s.held) == maxSequence:
	case control:
		out = s.control(out, string(s.held[2:]), b)
	case slices.Contains([]string{"7", "8", "=", ">", "D", "E", "M", "(0", "(B", ")0", ")B"}, string(s.held[1:])+string(rune(b))):
		out = append(append(out, s.held...), b)
	}
	s.held = s.held[:0]
	return out
}

func (s *screen) control(out []byte, parameters string, final byte) []byte {
	switches := final == 'h' || final == 'l'
	if modes, private := strings.CutPrefix(parameters, "?"); private && switches {
		for mode := range strings.SplitSeq(modes, ";") {
			out = s.switchMode(out, mode, final)
		}
		return out
	}
	const cursorAndEditing = "@ABCDEFGHIJKLMPSTXZ`abdefrsu"
	numbers := strings.Trim(parameters, "0123456789;:") == ""
	switch {
	case final == 'm' && numbers,
		strings.IndexByte(cursorAndEditing, final) >= 0 && numbers && len(parameters) <= len("1000;1000"),
		switches && parameters == "4", // inserting
		final == 'q' && len(parameters) == 2 && strings.TrimLeft(parameters, "0123456") == " ": // the cursor's shape
		return append(append(append(out, esc, '['), parameters...), final)
	}
	return out
}

// switchMode allows the modes that undo sets back.
func (s *screen) switchMode(out []byte, mode string, final byte) []byte {
	switch mode {
	case "47", "1047", "1049":
		if s.alternate = ""; final == 'h' {
			s.alternate = mode
		}
	case "1", "7", "12", "25", "1000", "1002", "1003", "1006", "2004":
	default:
		return out
	}
	return append(append(append(out, esc, '[', '?'), mode...), final)
}

// undo returns what sets back all that filter has let change.
func (s *screen) undo() string {
	const (
		region     = "\x1b7\x1b[r\x1b8" // Setting it moves the cursor.
		characters = "\x1b[0m\x1b(B\x1b)B\x0f\x1b[4l\x1b[?7h"
		cursor     = "\x1b[?12l\x1b[?25h\x1b[0 q"
		input      = "\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l"
	)
	leave := ""
	if s.alternate != "" { // Leaving moves the cursor even on the main screen.
		leave = "\x1b[?" + s.alternate + "l"
	}
	return leave + region + characters + cursor + input + "\r\n"
}

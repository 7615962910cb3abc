package tty

// Escape tells a person how to leave.
const Escape = "Enter ~ ."

// keys looks for the escape, which is that of ssh: a tilde and a full stop at the start of
// a line. Two tildes there send one.
type keys struct{ midLine, afterTilde bool }

func (k *keys) filter(typed []byte) (send []byte, leave bool) {
	for _, b := range typed {
		switch {
		case k.afterTilde && b == '.':
			return send, true
		case k.afterTilde && b != '~':
			send = append(send, '~', b)
		case !k.midLine && b == '~':
			k.midLine, k.afterTilde = true, true
			continue
		default:
			send = append(send, b)
		}
		k.midLine, k.afterTilde = b != '\r' && b != '\n', false
	}
	return send, false
}

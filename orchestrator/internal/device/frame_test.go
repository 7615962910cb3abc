package device

import (
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
)

const testID = "0badcafe"

func answerLine(body string) string { return "<" + body + string(checksum([]byte(body))) + "\r\n" }

func scan(stream string) (answers []Answer) {
	scanner := answerScanner{id: testID}
	for _, b := range []byte(stream) {
		if answer, ok := scanner.feed(b); ok {
			answers = append(answers, answer)
		}
	}
	return answers
}

func TestRequestFrames(t *testing.T) {
	// The checksums are those of Python's zlib.crc32.
	for want, request := range map[string]Request{
		">sequester/1 0badcafe status b47c5062\n":                                        {},
		">sequester/1 0badcafe check receipt=3e0a artifact=ab consistency=00 2c39a335\n": {Receipt: []byte(">\n"), Artifact: "ab", Consistency: []byte{0}},
	} {
		if got, err := request.frame(testID); err != nil || string(got) != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	promised := Request{Receipt: make([]byte, 31_000), Consistency: make([]byte, 1000), Artifact: strings.Repeat("a", 64)}
	if _, err := promised.frame(testID); err != nil {
		t.Error(err)
	}
	if _, err := (Request{Receipt: make([]byte, maxRequest/2)}).frame(testID); !problem.IsInput(err) {
		t.Errorf("an oversized request gave %v", err)
	}
}

func TestOnlyAWholeAnswerToThisRequestCounts(t *testing.T) {
	good := answerLine("sequester/1 0badcafe refused reason=rollback installed=18446744073709551615 later=x followed=0")
	for name, noise := range map[string]string{
		"boot messages":     "ESP-ROM:esp32c3-api1-20210207\r\nrst:0x1 (POWERON)\x00\xff",
		"half an answer":    good[:30],
		"another request's": answerLine("sequester/1 00000000 accepted"),
		"another version's": answerLine("sequester/2 0badcafe accepted"),
		"no checksum":       "<sequester/1 0badcafe accepted\r\n",
		"an echo":           strings.Replace(answerLine("sequester/1 0badcafe accepted"), "<", ">", 1),
		"an escape":         answerLine("sequester/1 0badcafe refused reason=a\x1b[2Jb"),
		"a loud outcome":    answerLine("sequester/1 0badcafe \x07"),
		"a loud decision":   answerLine("sequester/1 0badcafe refused reason=denied decision=a\x1b[2Jb"),
		"a short key":       answerLine("sequester/1 0badcafe ready key=00"),
		"half a byte":       answerLine("sequester/1 0badcafe signed message=0"),
		"a huge number":     answerLine("sequester/1 0badcafe accepted installed=18446744073709551616"),
		"a long line":       answerLine("sequester/1 0badcafe accepted x=" + strings.Repeat("x", maxAnswer)),
	} {
		got := scan(noise + good)
		if len(got) != 1 || got[0].Outcome != Refused || got[0].Reason != "rollback" || *got[0].Installed != 1<<64-1 || *got[0].Followed != 0 {
			t.Errorf("after %s: %+v", name, got)
		}
	}
	for bit := range 8 * (len(good) - len("\r\n")) {
		flipped := []byte(good)
		flipped[bit/8] ^= 1 << (bit % 8)
		if got := scan(string(flipped)); got != nil {
			t.Errorf("%q gave %+v", flipped, got)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add("refused reason=stale installed=3 followed=9")
	f.Add("refused reason=denied decision=scope_revoked entry=4 acts=1 message=00 key=" + strings.Repeat("a", 64))
	f.Fuzz(func(t *testing.T, rest string) {
		for _, answer := range scan(answerLine("sequester/1 " + testID + " " + rest)) {
			if strings.ContainsFunc(string(answer.Outcome)+answer.Reason+answer.Decision+answer.Key, func(r rune) bool { return r <= ' ' || r > 'z' }) {
				t.Errorf("%+v is not plain text", answer)
			}
		}
	})
}

package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
)

const tableHead = "| Measure | Ours | Peer | Result | Target |\n|---|---|---|---|---|\n"

// row reports a figure against its upper bound. A miss is marked, not failed.
func row(measure, ours, peer, unit string, result, target float64) {
	printRow(measure, ours, peer, marked(figure(result)+unit, result <= target), exact(target)+unit)
}

// floorRow is row for a lower bound.
func floorRow(measure, ours, peer, unit string, result, target float64) {
	printRow(measure, ours, peer, marked(figure(result)+unit, result >= target), "at least "+exact(target)+unit)
}

// ratioRow is row for our time over the peer's.
func ratioRow(measure string, ours, peer time.Duration, target float64) {
	row(measure, milliseconds(ours), milliseconds(peer), "x", float64(ours)/float64(peer), target)
}

// peerRow is ratioRow for a comparison that has no target.
func peerRow(measure string, ours, peer time.Duration) {
	printRow(measure, milliseconds(ours), milliseconds(peer), figure(float64(ours)/float64(peer))+"x", "")
}

// printRow takes any cells. It writes at once, so the row outlasts a crash.
func printRow(measure, ours, peer, result, target string) {
	fmt.Fprint(rows, markdownRow(measure, ours, peer, result, target))
}

func markdownRow(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += strings.TrimRight(" "+strings.ReplaceAll(cell, "|", `\|`), " ") + " |"
	}
	return line + "\n"
}

func marked(result string, met bool) string {
	if met {
		return result
	}
	return "**" + result + ", missed**"
}

func milliseconds(d time.Duration) string { return figure(d.Seconds()*1000) + " ms" }

// figure rounds to two decimals, and to fewer where three digits are left without them.
func figure(x float64) string {
	scale := 1.0
	for scale < 100 && math.Abs(x)*scale < 100 {
		scale *= 10
	}
	return exact(math.Round(x*scale) / scale)
}

// exact writes a number in full, with commas between its thousands.
func exact[N int | uint64 | float64](n N) string {
	text := strconv.FormatFloat(float64(n), 'f', -1, 64)
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0 && whole[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func TestRowsAreMarkdownWithMissesMarked(t *testing.T) {
	var got strings.Builder
	before := rows
	rows = &got
	defer func() { rows = before }()

	ratioRow("`a | b`", 1957*time.Millisecond, 929*time.Millisecond, 3)
	row("flash", "", "", " bytes", 48_001, 48_000)
	row("growth", "", "", " MB", -123_456.7, 0.5)
	floorRow("rate", "", "", "x", 0.494, 0.5)
	peerRow("launch", 12340*time.Microsecond, 50*time.Millisecond)
	const want = "| `a \\| b` | 1,957 ms | 929 ms | 2.11x | 3x |\n" +
		"| flash | | | **48,001 bytes, missed** | 48,000 bytes |\n" +
		"| growth | | | -123,457 MB | 0.5 MB |\n" +
		"| rate | | | **0.49x, missed** | at least 0.5x |\n" +
		"| launch | 12.3 ms | 50 ms | 0.25x | |\n"
	if got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}

// Package bench measures the speed targets, each as a ratio to a peer in the same
// run. Run it with `make bench`; docs/performance.md has the method.
package bench

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

var sequester = flag.String("sequester", "", "the `path` of the binary to measure")

var table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)

// helpers are what this binary does when it is run again as a child.
var helpers = map[string]func(args []string) error{"build-packet": buildPacket, "measure": measure}

func TestMain(m *testing.M) {
	tasks := adapters.Tasks()
	tasks[probes.TaskName], tasks[transferTask] = probes.Task, transfer
	isolation.Main(tasks)
	if len(os.Args) > 2 && helpers[os.Args[1]] != nil {
		if err := helpers[os.Args[1]](os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	flag.Parse()
	if *sequester != "" {
		fmt.Fprintln(table, "\nMeasure\tOurs\tPeer\tResult\tTarget\t")
	}
	code := m.Run()
	table.Flush()
	os.Exit(code)
}

// row reports a figure against its upper bound. A miss is shown, not failed.
func row(measure, ours, peer, unit string, result, target float64) {
	printRow(measure, ours, peer, fmt.Sprintf("%.2f%s", result, unit), fmt.Sprintf("%g%s", target, unit), result <= target)
}

// floorRow is row for a lower bound.
func floorRow(measure, ours, peer, unit string, result, target float64) {
	printRow(measure, ours, peer, fmt.Sprintf("%.2f%s", result, unit), fmt.Sprintf("at least %g%s", target, unit), result >= target)
}

func printRow(measure, ours, peer, result, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", measure, ours, peer, result, target, verdict)
}

func ratioRow(measure string, ours, peer time.Duration, target float64) {
	row(measure, milliseconds(ours), milliseconds(peer), "x", float64(ours)/float64(peer), target)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

// medians runs the contenders in turn, so that a slow moment hits them all.
func medians(rounds int, contenders ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, contender := range contenders {
			samples[i] = append(samples[i], contender())
		}
	}
	var result []time.Duration
	for _, s := range samples {
		slices.Sort(s)
		result = append(result, s[len(s)/2])
	}
	return result
}

// measure runs a command, and prints its wall time and the peak memory of its
// largest process. It is a process of its own because Linux starts a child's
// peak at its parent's.
func measure(argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	_, err := fmt.Println(time.Since(start).Nanoseconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return err
}

func run(b *testing.B, home string, argv ...string) (took time.Duration, peakMB float64) {
	b.Helper()
	cmd := exec.Command(os.Args[0], append([]string{"measure"}, argv...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
	output, err := cmd.CombinedOutput()
	var peakKiB float64
	if err == nil {
		_, err = fmt.Sscan(string(output), &took, &peakKiB)
	}
	if err != nil {
		b.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return took, peakKiB * 1024 / 1e6
}

func timed(b *testing.B, home string, argv ...string) func() time.Duration {
	return func() time.Duration {
		took, _ := run(b, home, argv...)
		return took
	}
}

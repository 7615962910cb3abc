package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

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

func peakMBOf(b *testing.B, pid int) float64 {
	return float64(procField(b, pid, "status", "VmHWM")) * 1024 / 1e6
}

func procField(b *testing.B, pid int, file, field string) (value int) {
	text, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), file))
	mustPass(b, err)
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	_, err = fmt.Sscan(rest, &value)
	mustPass(b, err)
	return value
}

// Package bench measures the speed targets, each beside a peer in the same run, and
// prints one table. Run it with `make bench`; docs/performance.md has the method.
package bench

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

var (
	sequester = flag.String("sequester", "", "the `path` of the binary to measure")
	rowsPath  = flag.String("rows", "", "run the benchmarks in this process, and add their rows to this `file`")
)

var rows io.Writer = os.Stdout

// order is that of the table. Benchmarks that it lacks come last.
var order = strings.Fields(`ChecksReview Launch LaunchPeers Hook HostReview Packet Broker BrokerStreams LedgerAppends LargeLedger
	DaemonLoad DaemonListing Workers Decision PermissionCheck IdleBot Egress TerminalEcho Device`)

// helpers are what this binary does when it is run again as a child.
var helpers = map[string]func(args []string) error{"build-packet": buildPacket, "packet-floor": packetFloor, "measure": measure, "review-brokers": serveReviewBrokers}

func TestMain(m *testing.M) {
	tasks := adapters.Tasks()
	tasks[probes.TaskName], tasks[transferTask] = probes.Task, transfer
	tasks[idleTask] = func(context.Context, []byte) ([]byte, error) { return nil, nil }
	isolation.Main(tasks)
	if len(os.Args) > 2 && helpers[os.Args[1]] != nil {
		exitOn(helpers[os.Args[1]](os.Args[2:]))
		return
	}
	flag.Parse()
	if *rowsPath != "" {
		file, err := os.OpenFile(*rowsPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		exitOn(err)
		rows = file
	} else if pattern := flag.Lookup("test.bench").Value.String(); pattern != "" {
		exitOn(printTable(pattern))
		return
	}
	m.Run()
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// printTable runs each benchmark in a process of its own. So none inherits another's heap,
// and one that fails or panics costs only its own rows.
func printTable(pattern string) error {
	top, below, _ := strings.Cut(pattern, "/")
	names, err := benchmarks(top)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp("", "rows")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	table := tableHead
	var failed []string
	for _, name := range names {
		start := time.Now()
		cmd := exec.Command(os.Args[0], append(os.Args[1:], "-test.bench=^"+name+"$/"+below, "-rows="+file.Name())...)
		output, failure := cmd.CombinedOutput()
		added, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		table += string(added)
		if failure != nil {
			failed, table = append(failed, name), table+markdownRow(name, "", "", "**failed**", "")
		}
		if failure != nil || testing.Verbose() {
			fmt.Printf("%s", output)
		}
		fmt.Printf("%s took %v\n", name, time.Since(start).Round(time.Second))
	}
	fmt.Printf("\n%s\n", table)
	if failed != nil {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

// benchmarks lists those that match, in the table's order.
func benchmarks(pattern string) ([]string, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	listed, err := exec.Command(os.Args[0], "-test.list=^Benchmark").Output()
	names := slices.DeleteFunc(strings.Fields(string(listed)), func(name string) bool { return !wanted.MatchString(name) })
	place := func(name string) int {
		return cmp.Or(slices.Index(order, strings.TrimPrefix(name, "Benchmark"))+1, len(order)+1)
	}
	slices.SortStableFunc(names, func(a, b string) int { return place(a) - place(b) })
	return names, err
}

package publish

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/tilelog"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/ledger/witness"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// appendOne waits its turn, as a review does.
func appendOne(t *testing.T, dir string) (key string) {
	t.Helper()
	l := must(ledger.Open(t.Context(), ledger.Options{Dir: dir}))
	_, err := l.Append(ledger.Batch{Entries: [][]byte{[]byte("sequester/test/v1\n")}})
	if err := errors.Join(err, l.Close()); err != nil {
		t.Fatal(err)
	}
	return l.Key()
}

func openLedger(ctx context.Context, dir string) (*ledger.Ledger, error) {
	return ledger.Open(ctx, ledger.Options{Dir: dir})
}

func TestLoanLetsAWriterInWhileItIsReadWithoutPause(t *testing.T) {
	dir := t.TempDir()
	loan := Borrow(dir, appendOne(t, dir), openLedger)
	defer loan.Close()
	must(loan.ReadFile(t.Context(), "checkpoint"))
	appendOne(t, dir) // An idle loan gives the ledger back unasked.

	var readers sync.WaitGroup
	must(loan.ReadFile(t.Context(), "checkpoint"))
	for range 2 {
		readers.Go(func() {
			for !strings.Contains(string(must(loan.ReadFile(t.Context(), "checkpoint"))), "\n3\n") {
				time.Sleep(linger / 100)
			}
		})
	}
	appendOne(t, dir)
	readers.Wait()
}

func TestLoanMakesNoLedgerAndReadsNoOther(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ledger")
	loan := Borrow(dir, appendOne(t, t.TempDir()), openLedger)
	defer loan.Close()
	if _, err := loan.ReadFile(t.Context(), "checkpoint"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no ledger: %v", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a ledger was made")
	}
	appendOne(t, dir)
	if _, err := loan.ReadFile(t.Context(), "checkpoint"); !errors.Is(err, ErrReplaced) {
		t.Errorf("with another ledger: %v", err)
	}
}

// stale gives an earlier checkpoint once, as if it had been read before the log grew.
type stale struct {
	tilelog.Files
	earlier []byte
}

func (s *stale) ReadFile(ctx context.Context, path string) (data []byte, err error) {
	if path == "checkpoint" && s.earlier != nil {
		data, s.earlier = s.earlier, nil
		return data, nil
	}
	return s.Files.ReadFile(ctx, path)
}

func TestOvertakenExportIsNoRollback(t *testing.T) {
	short, dir := tilelog.New(3), t.TempDir()
	long := short.Grow(5, "")
	export := func(source tiles.Source) error {
		log := Log{source, short.Trust(), must(witness.New(witness.Options{Trust: short.Trust(), Dir: t.TempDir()}))}
		_, err := log.Export(t.Context(), dir)
		return err
	}
	if err := errors.Join(export(long.Files), export(&stale{long.Files, short.Files["checkpoint"]})); err != nil {
		t.Error(err)
	}
	if err := export(short.Files); !errors.Is(err, tiles.ErrConflict) {
		t.Errorf("a true rollback: %v", err)
	}
}

func TestClientThatNeverFinishesAskingIsDropped(t *testing.T) {
	server := must(Listen(ServerOptions{Address: "127.0.0.1:0", Public: true}))
	server.headerTimeout = 50 * time.Millisecond
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- server.Serve(ctx, tilelog.Files{}) }()

	conn := must(net.Dial("tcp", server.listener.Addr().String()))
	defer conn.Close()
	must(io.WriteString(conn, "GET /checkpoint HTTP/1.1\r\nHost: x\r\n"))
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the server is still waiting")
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

package link

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/sequester/sequester/terminal/internal/protocol"
)

var seeds = flag.Uint64("seeds", 2, "how many lossy relays to try")

// All times here are those of synctest's clock, which moves only while all wait.

func TestAnEchoWaitsOnNoTimer(t *testing.T) {
	for _, pause := range []time.Duration{20, 33, 41, 200} {
		synctest.Test(t, func(t *testing.T) {
			client, agent := pair(t, direct, direct)
			go echo(agent)
			for key := range 16 {
				start := time.Now()
				send(t, client, data("x"))
				expect(t, client, []byte("x"))
				if took := time.Since(start); took != 0 {
					t.Fatalf("at a key each %d ms, key %d took %v", pause, key, took)
				}
				time.Sleep(pause * time.Millisecond)
			}
			if len(client.Drops())+len(agent.Drops()) != 0 {
				t.Errorf("a sound relay caused drops: %v, %v", client.Drops(), agent.Drops())
			}
		})
	}
}

func TestBulkOutputFillsItsFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, delayed(5*time.Millisecond), delayed(5*time.Millisecond))
		const frames = 72
		output, start := noise(1, frames*protocol.MaxData), time.Now()
		go pour(t, agent, output)
		expect(t, client, output)
		if took := time.Since(start); took > frames*time.Second/56 || agent.sent() > frames+window {
			t.Errorf("%d frames' worth took %v and %d frames", frames, took, agent.sent())
		}
	})
}

func TestALossyRelayLosesNothing(t *testing.T) {
	const frames = 60
	var total time.Duration
	for seed := range *seeds {
		synctest.Test(t, func(t *testing.T) {
			client, agent := pair(t, lossy(2*seed, 5*time.Millisecond), lossy(2*seed+1, 5*time.Millisecond))
			output, input, start := noise(seed, frames*protocol.MaxData), noise(seed+1, 30), time.Now()
			var others sync.WaitGroup
			others.Go(func() { pour(t, agent, output) })
			others.Go(func() { expect(t, agent, input) })
			others.Go(func() {
				for _, key := range input {
					send(t, client, protocol.Packet{Type: protocol.Data, Data: []byte{key}})
					time.Sleep(time.Duration(key%64) * time.Millisecond)
				}
			})
			expect(t, client, output)
			total += time.Since(start)
			others.Wait()
			if err := errors.Join(client.Flush(t.Context()), agent.Flush(t.Context())); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
			if client.Drops()[protocol.Repeated]+agent.Drops()[protocol.Repeated] == 0 {
				t.Errorf("seed %d: no repeat was counted", seed)
			}
		})
	}
	// A seed fixes the faults, but not the order of frames that leave at one instant.
	t.Logf("%.1f full frames a second", float64(frames**seeds)/total.Seconds())
}

func TestALostFrameCostsLittleMoreThanItsRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const frames, latency = 40, 5 * time.Millisecond
		events := 0
		client, agent := pair(t, delayed(latency), func(event nostr.Event, deliver func(nostr.Event)) {
			if events++; events%10 != 0 {
				delayed(latency)(event, deliver)
			}
		})
		output, start := noise(1, frames*protocol.MaxData), time.Now()
		go pour(t, agent, output)
		expect(t, client, output)
		if took := time.Since(start); took > frames*time.Second/40 {
			t.Errorf("with each tenth lost, %d frames took %v", frames, took)
		}
	})
}

func TestARelayThatSlowsIsNotFloodedWithRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, direct, direct)
		send(t, agent, data("x"))
		expect(t, client, []byte("x"))
		time.Sleep(time.Second)
		agent.reroute(delayed(400 * time.Millisecond))
		const frames = 40
		output := noise(1, frames*protocol.MaxData)
		go pour(t, agent, output)
		expect(t, client, output)
		if repeats := client.Drops()[protocol.Repeated]; repeats > frames/4 {
			t.Errorf("%d of %d frames were repeated", repeats, frames)
		}
	})
}

func TestPacketsKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, lossy(1, 0), lossy(2, 0))
		var packets []protocol.Packet
		for i := range 20 {
			packets = append(packets, protocol.Packet{Type: protocol.Resize, Rows: i + 1, Cols: 80}, data(fmt.Sprint(i)))
		}
		packets = append(packets, protocol.Packet{Type: protocol.Close, Reason: "revoked"})
		go func() {
			for _, packet := range packets {
				send(t, client, packet)
			}
		}()
		for i, want := range packets {
			if got := must(agent.Receive(t.Context())); !reflect.DeepEqual(got, want) {
				t.Fatalf("packet %d is a %v, want a %v", i, got, want)
			}
		}
	})
}

func TestRetriesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids, contents := map[string]bool{}, map[string]bool{}
		client, agent := pair(t, func(event nostr.Event, _ func(nostr.Event)) { ids[event.ID], contents[event.Content] = true, true }, direct)
		send(t, agent, data("last words"))
		synctest.Wait()
		agent.reroute(void)
		start := time.Now()
		send(t, client, data("x"))
		if err := client.Flush(t.Context()); !errors.Is(err, ErrLost) {
			t.Fatalf("Flush: %v", err)
		}
		<-client.Done()
		// The frame, two early repeats, five retries, and a second for the last to be answered.
		if took := time.Since(start); took != 6750*time.Millisecond || client.sent() != 8 || len(ids) != 8 || len(contents) != 8 {
			t.Errorf("gave up after %v and %d frames, with %d ids and %d contents", took, client.sent(), len(ids), len(contents))
		}
		expect(t, client, []byte("last words"))
		if _, err := client.Receive(t.Context()); !errors.Is(err, ErrLost) || !errors.Is(client.Send(t.Context(), data("x")), ErrLost) {
			t.Errorf("a lost link still works: %v", err)
		}
	})
}

func TestAnOutageOfSecondsIsSurvived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, void, direct)
		for range 3 {
			client.reroute(void)
			send(t, client, data("x"))
			time.Sleep(4500 * time.Millisecond)
			client.reroute(direct)
			expect(t, agent, []byte("x"))
			if err := client.Flush(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAcknowledgementsDoNotLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, direct, direct)
		send(t, client, data("x"))
		time.Sleep(time.Hour)
		if client.sent() != 1 || agent.sent() != 1 || client.Err() != nil {
			t.Errorf("one key took %d frames and %d in answer: %v", client.sent(), agent.sent(), client.Err())
		}
	})
}

func TestFourFramesFlyAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, void, direct)
		go agent.Send(t.Context(), protocol.Packet{Type: protocol.Data, Data: noise(1, 1<<20)}) //nolint:errcheck // It cannot finish.
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		got := 0
		for packet, err := client.Receive(ctx); err == nil; packet, err = client.Receive(ctx) {
			got += len(packet.Data)
		}
		if got != 64<<10 {
			t.Errorf("%d bytes were sent with no acknowledgement", got)
		}
	})
}

func TestAPausedReaderHoldsBackTheSenderAndEndsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, direct, direct)
		output, queued := noise(1, 20*protocol.MaxData), make(chan int, 20)
		go func() {
			for i := range 20 {
				send(t, agent, protocol.Packet{Type: protocol.Data, Data: output[i*protocol.MaxData:][:protocol.MaxData]})
				queued <- i
			}
		}()
		time.Sleep(20 * time.Second)
		if len(queued) != 3*window {
			t.Errorf("%d packets were taken, want a window each that is ready, in flight and queued", len(queued))
		}
		send(t, client, data("\x03"))
		expect(t, agent, []byte("\x03"))
		expect(t, client, output)
	})
}

func TestCloseSendsTheAcknowledgementOwedAndDeliversNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, agent := pair(t, direct, direct)
		send(t, client, data("x"))
		synctest.Wait()
		agent.Close()
		if err := client.Flush(t.Context()); err != nil {
			t.Errorf("the last packet was not acknowledged: %v", err)
		}
		send(t, client, data("y"))
		synctest.Wait()
		if packet, err := agent.Receive(t.Context()); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close, received a %v, %v", packet, err)
		}
	})
}

func TestAStuckRelayHoldsUpNeitherFramesNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := pair(t, void, void)
		options := client.options
		options.Send = func(ctx context.Context, _ nostr.Event) error { <-ctx.Done(); return ctx.Err() }
		stuck, start := must(New(options)), time.Now()
		if err := stuck.Send(t.Context(), protocol.Packet{Type: protocol.Data, Data: noise(1, 64<<10)}); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		stuck.Close()
		if took := time.Since(start); took > 300*time.Millisecond || stuck.Drops()[protocol.Unsent] != window {
			t.Errorf("closed after %v, with drops %v", took, stuck.Drops())
		}
	})
}

func TestSendRefusesBadPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := pair(t, direct, direct)
		for _, packet := range []protocol.Packet{{}, {Type: protocol.Ack}, {Type: protocol.Resize}, {Type: protocol.Open, Rows: 1001, Cols: 1}} {
			if client.Send(t.Context(), packet) == nil {
				t.Errorf("sent a %v", packet)
			}
		}
	})
}

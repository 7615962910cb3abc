package broker

import (
	"context"
	"io"
	"time"

	"github.com/sequester/sequester/broker/internal/credential"
	"github.com/sequester/sequester/broker/internal/sse"
	"github.com/sequester/sequester/broker/internal/wire"
)

// relay passes a streamed reply on. Text flows as it comes. From the first
// event of a tool call or of the reply's end, all is held until the provider
// has finished and the Gate has answered: only the end tells whether a call is
// whole, and clients need events in their order.
func (c *call) relay(ctx context.Context, body io.Reader) *failure {
	events, stream := sse.NewReader(flushFirst{body, c.client}), c.format.NewStream()
	c.stream, c.reply = stream, &stream.Reply
	out := &outbox{client: c.client, keepAlive: c.keepAlive, key: c.key, lanes: make(map[string]*credential.Watcher)}
	defer func() { c.event.Output = out.outputSent }()

	if out.send(nil) != nil { // the headers
		return lostClient(ctx)
	}
	for {
		event, err := events.Next()
		if err != nil {
			return brokeOff(ctx, err)
		}
		if c.key.In(event.Data) || c.key.In([]byte(event.Name)) {
			return c.keyEchoed()
		}
		step, err := stream.Next(event)
		if err != nil {
			return c.unusable(err)
		}
		if out.watch(step.Prose) {
			return c.keyEchoed()
		}
		if step.Role == wire.Final {
			// The Gate may take long. It hears of the reply even if the client has left.
			_ = c.client.flush()
			return c.endStream(ctx, append(out.held, step))
		}
		if f := c.checkLength(&stream.Reply); f != nil {
			return f
		}
		if c.request.Shows(step) && out.add(step) != nil {
			return lostClient(ctx)
		}
	}
}

// flushFirst sends the client what is queued before it waits for the provider. So events
// that came together leave in one write, and none is delayed.
type flushFirst struct {
	provider io.Reader
	client   *client
}

func (f flushFirst) Read(p []byte) (int, error) {
	if f.client.flush() != nil {
		return 0, clientLeft()
	}
	return f.provider.Read(p)
}

// endStream judges a stream that has ended, and prepares its held steps.
func (c *call) endStream(ctx context.Context, held []wire.Step) *failure {
	if f := c.accept(ctx, c.reply); f != nil {
		return f
	}
	steps, err := c.stream.Substitute(held, c.substitutes)
	if err == nil {
		steps, err = c.stream.Omit(steps, c.omission)
	}
	if err != nil {
		return unsubstituted(err)
	}
	c.withheld = encodeSteps(steps)
	return nil
}

// keepAlive returns what shows the client that a held stream is not dead. An actor's may
// be held for longer than hosts wait for an event.
func (c *call) keepAlive() []byte {
	if c.everyday {
		return c.stream.KeepAlive().Append(nil)
	}
	return sse.Event{}.Append(nil)
}

// keepAliveEvery is how long a held stream stays silent.
const keepAliveEvery = time.Second

func lostClient(ctx context.Context) *failure { return interruption(ctx, clientLeft()) }

// outbox holds the events that the client may not have yet.
type outbox struct {
	client    *client
	keepAlive func() []byte
	key       credential.Key
	lanes     map[string]*credential.Watcher

	held     []wire.Step
	untilEnd bool // a tool call or the reply's end has begun
	wary     bool // the latest text may be the start of the key

	lastSend   time.Time
	outputSent bool
}

// watch reports whether prose completes the key.
func (o *outbox) watch(prose []wire.Piece) bool {
	if len(prose) > 0 {
		o.wary = false
	}
	for _, piece := range prose {
		if o.lanes[piece.Lane] == nil {
			o.lanes[piece.Lane] = o.key.Watch()
		}
		found, hold := o.lanes[piece.Lane].Add(piece.Text)
		if found {
			return true
		}
		o.wary = o.wary || hold
	}
	return false
}

// add takes a step, and sends whatever need not wait.
func (o *outbox) add(step wire.Step) error {
	if step.Role == wire.Alive {
		return o.send(step.Event.Append(nil))
	}
	o.held = append(o.held, step)
	o.untilEnd = o.untilEnd || step.Role != wire.Flowing
	if o.untilEnd || o.wary {
		if time.Since(o.lastSend) < keepAliveEvery {
			return nil
		}
		// A long call must not look like a dead connection.
		return o.send(o.keepAlive())
	}
	for _, step := range o.held {
		o.outputSent = o.outputSent || step.Output
	}
	data := encodeSteps(o.held)
	o.held = o.held[:0]
	return o.send(data)
}

func (o *outbox) send(data []byte) error {
	o.lastSend = time.Now()
	return o.client.queue(data)
}

func encodeSteps(steps []wire.Step) []byte {
	var data []byte
	for _, step := range steps {
		data = step.Event.Append(data)
	}
	return data
}

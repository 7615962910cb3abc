package transport

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
)

func TestARefusedStreamIsSentAgainWholeAndInSmallFrames(t *testing.T) {
	want, got := bytes.Repeat([]byte("0123456789"), 5000), make(chan []byte, 1)
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		got <- refuseOnce(t, conn)
	}}
	server.StartTLS()
	defer server.Close()
	transport := New(Options{})
	defer transport.Close()
	transport.http.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig

	//nolint:bodyclose // The server never answers.
	_, err := transport.Send(t.Context(), Request{Method: http.MethodPost, URL: server.URL, Header: http.Header{}, Body: want})
	transport.Close()
	if again := <-got; !bytes.Equal(again, want) {
		t.Errorf("the second request has %d bytes of %d: %v", len(again), len(want), err)
	}
}

// refuseOnce refuses the first stream at its first data, and returns the body of the second.
func refuseOnce(t *testing.T, conn *tls.Conn) (body []byte) {
	frames := http2.NewFramer(conn, conn)
	_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	if err == nil {
		err = frames.WriteSettings(http2.Setting{ID: http2.SettingMaxFrameSize, Val: 1 << 20}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 20})
	}
	if err == nil {
		err = frames.WriteWindowUpdate(0, 1<<20)
	}
	for refused := false; err == nil; {
		var frame http2.Frame
		frame, err = frames.ReadFrame()
		switch data, ok := frame.(*http2.DataFrame); {
		case !ok:
		case len(data.Data()) > maxFrame:
			t.Errorf("a frame has %d bytes", len(data.Data()))
			return nil
		case !refused:
			refused, err = true, frames.WriteRSTStream(data.StreamID, http2.ErrCodeRefusedStream)
		case data.StreamID > 1:
			if body = append(body, data.Data()...); data.StreamEnded() {
				return body
			}
		}
	}
	return nil
}

func TestABodyIsKeptForAWhileAfterEachSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var freed atomic.Int32
		b := &body{data: []byte("{}"), freed: func() { freed.Add(1) }}
		b.http2.Store(true)
		for range 2 {
			b.sent()
			time.Sleep(keptFor - 1)
			again, err := b.open()
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			if data, err := io.ReadAll(again); string(data) != "{}" || freed.Load() != 0 {
				t.Fatalf("%q, %v", data, err)
			}
		}
		b.sent()
		time.Sleep(keptFor + 1)
		if _, err := b.open(); err == nil {
			t.Error("the body is still there")
		}
		if b.drop(); freed.Load() != 1 {
			t.Errorf("freed %d times", freed.Load())
		}
	})
}

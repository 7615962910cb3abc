package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/testkit/provider"
)

const diffLine = "+\treturn fmt.Errorf(\"x\") // ok\n"

// BenchmarkBroker times what a broker and a bare reverse proxy each add to a direct call.
func BenchmarkBroker(b *testing.B) {
	log := openLedger(b, b.TempDir())
	defer closeLedger(b, log)
	model := provider.Start(b, func(provider.Request) provider.Reply {
		return provider.Reply{Text: strings.Repeat("word ", 200)}
	})
	b.Setenv("ANTHROPIC_API_KEY", madeUpKey)
	ours, err := broker.New(reviewOptions(model.URL, log))
	mustPass(b, err)
	defer ours.Close()
	target, err := url.Parse(model.URL)
	mustPass(b, err)
	door, bare := httptest.NewServer(ours), httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	defer door.Close()
	defer bare.Close()

	for _, kilobytes := range []int{16, 128} {
		body := fmt.Sprintf(`{"model":"m","max_tokens":1000,"stream":true,"messages":[{"role":"user","content":%q}]}`,
			strings.Repeat(diffLine, kilobytes*1024/35))
		took := medians(501, post(b, model.URL, body), post(b, door.URL, body), post(b, bare.URL, body))
		added := took[1] - took[0]
		row(fmt.Sprintf("broker, time added to a %d KiB request; bare reverse proxy", kilobytes),
			milliseconds(added), milliseconds(took[2]-took[0]), " ms", added.Seconds()*1000, 2)
	}
}

func post(b *testing.B, url, body string) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		response, err := route{http.DefaultClient, url}.post(b.Context(), body)
		mustPass(b, err)
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
			b.Fatal(response.Status, err)
		}
		return time.Since(start)
	}
}

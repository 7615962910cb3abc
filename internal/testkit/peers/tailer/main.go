// Command tailer reads every entry of a log with torchwood's client, and prints
// their number and the SHA-256 of them all. It exits 1 if the client refuses the log.
//
//	tailer VKEY DIR|URL [TOKEN]
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/note"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: tailer VKEY DIR|URL [TOKEN]")
	}
	if err := tail(context.Background(), os.Args[1], os.Args[2], strings.Join(os.Args[3:], "")); err != nil {
		fmt.Println("refused:", err)
		os.Exit(1)
	}
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+string(token))
	}
	return http.DefaultTransport.RoundTrip(r)
}

func tail(ctx context.Context, vkey, location, token string) error {
	key, err := note.NewVerifier(vkey)
	if err != nil {
		return err
	}
	web := &http.Client{Transport: bearer(token)}
	if !strings.Contains(location, "://") {
		web.Transport, location = http.NewFileTransport(http.Dir(location)), "file:///"
	}
	fetcher, err := torchwood.NewTileFetcher(location, torchwood.WithHTTPClient(web))
	if err != nil {
		return err
	}
	signed, err := fetcher.ReadEndpoint(ctx, "checkpoint")
	if err != nil {
		return err
	}
	opened, err := note.Open(signed, note.VerifierList(key))
	if err != nil {
		return err
	}
	checkpoint, err := torchwood.ParseCheckpoint(opened.Text)
	if err != nil {
		return err
	}
	client, err := torchwood.NewClient(fetcher)
	if err != nil {
		return err
	}

	sum, next := sha256.New(), int64(0)
	for next < checkpoint.N { // A pass stops at the last full tile.
		for index, entry := range client.Entries(ctx, checkpoint.Tree, next) {
			sum.Write(entry)
			next = index + 1
		}
		if err := client.Err(); err != nil {
			return err
		}
	}
	fmt.Printf("accepted %d %x\n", next, sum.Sum(nil))
	return nil
}

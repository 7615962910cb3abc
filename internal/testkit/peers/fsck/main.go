// Command fsck runs Tessera's integrity check on a log, and exits 1 if it fails.
// Tessera's own command exits 0 either way.
//
//	fsck VKEY DIR|URL [TOKEN]
package main

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"golang.org/x/mod/sumdb/note"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: fsck VKEY DIR|URL [TOKEN]")
	}
	// Check can hang once its workers have failed. That is no verdict.
	time.AfterFunc(2*time.Minute, func() { os.Exit(3) })
	if err := check(os.Args[1], os.Args[2], strings.Join(os.Args[3:], "")); err != nil {
		fmt.Println("refused:", err)
		os.Exit(1)
	}
	fmt.Println("accepted")
}

func check(vkey, location, token string) error {
	key, err := note.NewVerifier(vkey)
	if err != nil {
		return err
	}
	var source fsck.Fetcher = client.FileFetcher{Root: location}
	if prefix, err := url.Parse(location); err == nil && prefix.Scheme != "" {
		site, err := client.NewHTTPFetcher(prefix, nil)
		if err != nil {
			return err
		}
		if token != "" {
			site.SetAuthorizationHeader("Bearer " + token)
		}
		source = site
	}
	return fsck.New(key.Name(), key, source, hashBundle, fsck.Opts{N: 16}).Check(context.Background())
}

func hashBundle(data []byte) ([][]byte, error) {
	var bundle api.EntryBundle
	if err := bundle.UnmarshalText(data); err != nil {
		return nil, err
	}
	var hashes [][]byte
	for _, entry := range bundle.Entries {
		hashes = append(hashes, rfc6962.DefaultHasher.HashLeaf(entry))
	}
	return hashes, nil
}

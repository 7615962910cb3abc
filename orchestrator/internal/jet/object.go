package jet

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Object names some bytes in the object store, and is all that is needed to check them.
//
// Objects are in the store's own format, so NATS's tools show them, but are moved one
// acknowledged chunk at a time. The library's Put has thousands in flight and fails whole when
// a node does, and its Get needs the right to make consumers, which can deliver to any subject.
type Object struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"` // in hex
	Size   int64  `json:"size"`
}

const maxNameSize = 255

func checkName(name string) error {
	if name == "" || len(name) > maxNameSize {
		return fmt.Errorf("the name of an object takes 1 to %d bytes, and not %d", maxNameSize, len(name))
	}
	return nil
}

func (n names) metaOf(name string) string {
	return n.meta(base64.URLEncoding.EncodeToString([]byte(name)))
}

// chunksOf returns the subject of an object's chunks, or "" if there is no such object.
func (n names) chunksOf(ctx context.Context, store jetstream.Stream, name string) (string, error) {
	msg, err := store.GetLastMsgForSubject(ctx, n.metaOf(name))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var info jetstream.ObjectInfo
	if valid := json.Unmarshal(msg.Data, &info) == nil && checkIDs(info.NUID) == nil; !valid {
		return "", nil // No hub wrote it, and its id could be a wildcard.
	}
	return n.chunks(info.NUID), nil
}

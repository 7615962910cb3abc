package jet

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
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

// chunksOf returns the subject of an object's chunks.
func (l *link) chunksOf(ctx context.Context, name string) (string, error) {
	msg, err := l.readLeader(ctx, query{LastOf: l.metaOf(name)})
	if err != nil {
		return "", err
	}
	var info jetstream.ObjectInfo
	if json.Unmarshal(msg.Data, &info) != nil || checkIDs(info.NUID) != nil {
		return "", final{ErrGone} // No hub wrote it, and its id could be a wildcard.
	}
	return l.chunks(info.NUID), nil
}

// query asks for one message of the object store. The library would first ask for the
// stream's description, which a worker may not see.
type query struct {
	LastOf string `json:"last_by_subj,omitempty"`
	NextOf string `json:"next_by_subj,omitempty"`
	From   uint64 `json:"seq,omitempty"`
}

type stored struct {
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

func (l *link) request(ctx context.Context, subject string, q query) (*nats.Msg, error) {
	body, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	return l.conn.RequestWithContext(ctx, subject, body)
}

// readLeader is the only read that can tell that a message is gone.
func (l *link) readLeader(ctx context.Context, q query) (stored, error) {
	reply, err := l.request(ctx, l.leaderRead(), q)
	if err != nil {
		return stored{}, err
	}
	var answer struct {
		Message stored              `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil || answer.Error == nil:
		return answer.Message, err
	case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound, answer.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return stored{}, final{ErrGone}
	}
	return stored{}, answer.Error
}

// read tries the nearest replica first, which may be behind, but sends no base64.
func (l *link) read(ctx context.Context, q query) (stored, error) {
	if reply, err := l.request(ctx, l.replicaRead(), q); err == nil {
		if sequence, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64); err == nil {
			return stored{sequence, reply.Data}, nil
		}
	}
	return l.readLeader(ctx, q)
}

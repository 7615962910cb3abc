package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
)

// ID is an object's name in lower-case hex. The empty ID means no object.
type ID string

// Short abbreviates id for a message.
func (id ID) Short() string { return string(id[:min(len(id), 12)]) }

// Type is the kind of an object.
type Type string

// The kinds of object.
const (
	BlobType   Type = "blob"
	TreeType   Type = "tree"
	CommitType Type = "commit"
	tagType    Type = "tag"
)

// Object is an object whose Data has been checked against its ID.
type Object struct {
	ID       ID
	Type     Type
	Data     []byte
	TooLarge bool // Data was not read
}

// Sum returns the id that an object with this content has in r.
func (r *Repo) Sum(kind Type, data []byte) ID {
	h := r.newHash(kind, int64(len(data)))
	h.Write(data)
	return idOf(h)
}

func (r *Repo) plainHash() hash.Hash {
	if r.sha256 {
		return sha256.New()
	}
	return sha1.New()
}

func (r *Repo) newHash(kind Type, size int64) hash.Hash {
	h := r.plainHash()
	fmt.Fprintf(h, "%s %d\x00", kind, size)
	return h
}

func idOf(h hash.Hash) ID { return ID(hex.EncodeToString(h.Sum(nil))) }

// idSize is the length of an id in bytes.
func (r *Repo) idSize() int {
	if r.sha256 {
		return sha256.Size
	}
	return sha1.Size
}

func validID(s string, size int) bool {
	return len(s) == 2*size && strings.Trim(s, "0123456789abcdef") == ""
}

// Commit is what a review needs of a commit: neither its author nor its message.
type Commit struct {
	ID, Tree ID
	Parent   ID // the first one, as the object itself names it
}

func parseCommit(o Object, idSize int) (Commit, error) {
	tree, rest, ok := cutIDLine(string(o.Data), "tree ", idSize)
	if !ok {
		return Commit{}, malformed(o.ID, "it names no tree")
	}
	parent, _, ok := cutIDLine(rest, "parent ", idSize)
	if !ok && strings.HasPrefix(rest, "parent ") {
		return Commit{}, malformed(o.ID, "it has a bad parent")
	}
	return Commit{ID: o.ID, Tree: tree, Parent: parent}, nil
}

// cutIDLine cuts a line such as "tree <id>" off the front of text.
func cutIDLine(text, key string, idSize int) (id ID, rest string, ok bool) {
	line, rest, ended := strings.Cut(text, "\n")
	value, keyed := strings.CutPrefix(line, key)
	if !ended || !keyed || !validID(value, idSize) {
		return "", "", false
	}
	return ID(strings.Clone(value)), rest, true
}

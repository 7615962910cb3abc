package forge

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Index is index.json of the published vectors, whose README explains the fields.
type Index struct {
	Version int      `json:"version"`
	Vectors []Vector `json:"vectors"`
}

// Vector is one file with its expected result.
type Vector struct {
	Kind   string `json:"kind"`
	File   string `json:"file"`
	Trust  string `json:"trust"`
	Old    *Head  `json:"old,omitempty"`
	Result string `json:"result"`
	Reason string `json:"reason"`
	Proves *Head  `json:"proves,omitempty"`
}

// The values of Vector.Kind.
const (
	KindReceipt     = "receipt"
	KindConsistency = "consistency"
)

// Head is a log at one size.
type Head struct {
	Origin string `json:"origin"`
	Size   uint64 `json:"size,string"`
	Root   string `json:"root"`
}

// NewHead spells out the root.
func NewHead(origin string, size uint64, root Hash) *Head {
	return &Head{Origin: origin, Size: size, Root: hex.EncodeToString(root[:])}
}

// Loaded is a vector with the contents of its files.
type Loaded struct {
	Vector
	Data      []byte
	TrustText string
	OldRoot   Hash
}

// Load reads the published vectors in dir.
func Load(t testing.TB, dir string) []Loaded {
	t.Helper()
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var index Index
	if err := json.Unmarshal(read("index.json"), &index); err != nil || len(index.Vectors) == 0 {
		t.Fatalf("%d vectors, %v", len(index.Vectors), err)
	}
	var vectors []Loaded
	for _, v := range index.Vectors {
		loaded := Loaded{Vector: v, Data: read(v.File), TrustText: string(read(v.Trust))}
		if v.Old != nil {
			if _, err := hex.Decode(loaded.OldRoot[:], []byte(v.Old.Root)); err != nil {
				t.Fatal(err)
			}
		}
		vectors = append(vectors, loaded)
	}
	return vectors
}

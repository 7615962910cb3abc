package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/nbd-wtf/go-nostr/nip44"
)

// vectorsHash is the SHA-256 that NIP-44 gives for its vectors.
const vectorsHash = "269ed0f69e4c192512cc779e78c555090cebc7c785b609e338a62afc3ce25040"

type vector struct {
	Sec1, Sec2, Pub2, Nonce, Plaintext, Payload, Pattern, Note string
	Repeat                                                     int

	ConversationKey string `json:"conversation_key"`
	PayloadHash     string `json:"payload_sha256"`
}

func (v vector) shared() [32]byte { return [32]byte(must(hex.DecodeString(v.ConversationKey))) }

func (v vector) encrypt(plaintext string) string {
	return must(nip44.Encrypt(plaintext, v.shared(), nip44.WithCustomNonce(must(hex.DecodeString(v.Nonce)))))
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// The vectors of message keys and of padded lengths are of steps inside the library,
// which those of whole payloads pass through.
func TestOfficialNIP44Vectors(t *testing.T) {
	const path = "../../../../shared/vectors/nip44.vectors.json"
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("NIP-44's vectors are not in ../shared/vectors, beside the repository")
	} else if err != nil || hash(text) != vectorsHash {
		t.Fatalf("%s is not the official file: %v", path, err)
	}
	type group struct {
		Keys     []vector `json:"get_conversation_key"`
		Messages []vector `json:"encrypt_decrypt"`
		Long     []vector `json:"encrypt_decrypt_long_msg"`
		Payloads []vector `json:"decrypt"`
		Lengths  []int    `json:"encrypt_msg_lengths"`
	}
	var file struct {
		V2 struct{ Valid, Invalid group }
	}
	must(0, json.Unmarshal(text, &file))
	valid, invalid := file.V2.Valid, file.V2.Invalid
	if got := fmt.Sprint(len(valid.Keys), len(valid.Messages), len(valid.Long), len(invalid.Keys), len(invalid.Payloads), len(invalid.Lengths)); got != "35 10 3 8 12 4" {
		t.Fatalf("the groups have %s vectors", got)
	}

	for i, v := range valid.Keys {
		if got, err := must(ParseKey(v.Sec1)).share(PublicKey(v.Pub2)); err != nil || got != v.shared() {
			t.Errorf("conversation key %d: %x, %v", i, got, err)
		}
	}
	for i, v := range valid.Messages {
		shared := must(must(ParseKey(v.Sec2)).share(must(ParseKey(v.Sec1)).public))
		if got, err := decrypt(v.Payload, shared); err != nil || got != v.Plaintext || v.encrypt(v.Plaintext) != v.Payload {
			t.Errorf("message %d: %q, %v", i, got, err)
		}
	}
	for i, v := range valid.Long {
		plaintext := strings.Repeat(v.Pattern, v.Repeat)
		payload := v.encrypt(plaintext)
		if got, err := decrypt(payload, v.shared()); err != nil || got != plaintext || hash([]byte(payload)) != v.PayloadHash {
			t.Errorf("long message %d: %v", i, err)
		}
	}
	for _, v := range invalid.Keys {
		if key, err := ParseKey(v.Sec1); err == nil {
			if _, err := key.share(PublicKey(v.Pub2)); err == nil {
				t.Errorf("made a key, though %s", v.Note)
			}
		}
	}
	for _, v := range invalid.Payloads {
		if _, err := decrypt(v.Payload, v.shared()); err == nil {
			t.Errorf("decrypted, in spite of: %s", v.Note)
		}
	}
	for _, length := range invalid.Lengths {
		if _, err := nip44.Encrypt(strings.Repeat("x", length), [32]byte{1}); err == nil {
			t.Errorf("encrypted %d bytes", length)
		}
	}
}

package jet

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

type (
	// callID is random, and the same in each try of one request and in its reply.
	callID [16]byte
	digest [sha256.Size]byte
)

// header begins a frame, in big-endian order. A message is cut into as many frames as the
// server's max_payload demands. Each is signed, so a forged one costs its recipient no
// memory and spoils no message.
type header struct {
	Call         callID
	Digest       digest // of the whole message
	Size, Offset uint32 // of the whole message, and of this frame's part
	Signature    [ed25519.SignatureSize]byte
}

const (
	headerSize = len(callID{}) + sha256.Size + 4 + 4 + ed25519.SignatureSize
	// oversized is the Size of a frame that stands for a reply past MaxMessage.
	oversized = MaxMessage + 1
)

type frame struct {
	header
	part []byte
}

// parseFrame proves nothing about who sent data, and keeps a reference to it.
func parseFrame(data []byte) (f frame, ok bool) {
	n, err := binary.Decode(data, binary.BigEndian, &f.header)
	if err != nil {
		return frame{}, false
	}
	f.part = data[n:]
	return f, f.Size <= oversized && f.end() <= int64(min(f.Size, MaxMessage))
}

func (f frame) end() int64 { return int64(f.Offset) + int64(len(f.part)) }

func (f frame) marshal() []byte {
	data, _ := binary.Append(make([]byte, 0, headerSize+len(f.part)), binary.BigEndian, f.header) // Its size is fixed.
	return append(data, f.part...)
}

// envelope is what a signature binds a frame to. None of it travels in the frame: each
// side fills it in with what it expects.
type envelope struct {
	from, to string
	request  *digest // the one that a reply answers; nil in a request
}

func (e envelope) text(f frame) []byte {
	text := []byte("sequester/worker-request/v1\n")
	if e.request != nil {
		text = fmt.Appendf(nil, "sequester/worker-reply/v1\nrequest %x\n", e.request[:])
	}
	part := sha256.Sum256(f.part)
	return fmt.Appendf(text, "from %s\nto %s\ncall %x\nmessage %x\nsize %d\noffset %d\npart %x\n",
		e.from, e.to, f.Call[:], f.Digest[:], f.Size, f.Offset, part[:])
}

func (e envelope) holds(f frame) bool { return verify(e.from, e.text(f), f.Signature[:]) }

// message is a request or a reply on its way out.
type message struct {
	envelope
	head header
	body []byte
}

func (e envelope) enclose(call callID, body []byte) message {
	if len(body) > MaxMessage {
		return message{e, header{Call: call, Size: oversized}, nil}
	}
	return message{e, header{Call: call, Digest: sha256.Sum256(body), Size: uint32(len(body))}, body}
}

// cut gives send the signed frames of m, in order, with parts of at most room bytes.
func (m message) cut(signer *Identity, room int, send func([]byte) error) error {
	for offset := 0; offset == 0 || offset < len(m.body); offset += room {
		f := frame{m.head, m.body[offset:min(offset+room, len(m.body))]}
		f.Offset = uint32(offset)
		signature, err := signer.sign(m.text(f))
		if err != nil {
			return err
		}
		copy(f.Signature[:], signature)
		if err := send(f.marshal()); err != nil {
			return err
		}
	}
	return nil
}

// assembly joins the verified frames of one message at a time. Frames come in order or not
// at all, so it needs no more than the part before the first gap, which a later try extends.
type assembly struct {
	of   header // without Offset and Signature
	body []byte
}

// add returns the message that f completes.
func (a *assembly) add(f frame) (body []byte, whole bool) {
	body = f.part
	if len(f.part) != int(f.Size) {
		if of := (header{Call: f.Call, Digest: f.Digest, Size: f.Size}); a.of != of {
			if f.Offset != 0 {
				return nil, false
			}
			*a = assembly{of: of}
		}
		if have := int64(len(a.body)); int64(f.Offset) <= have && have < f.end() {
			a.body = append(a.body[:f.Offset], f.part...)
		}
		if len(a.body) < int(f.Size) {
			return nil, false
		}
		body, *a = a.body, assembly{}
	}
	if sha256.Sum256(body) != f.Digest {
		return nil, false
	}
	return body, true
}

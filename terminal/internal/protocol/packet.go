package protocol

import (
	"encoding/base64"
	"fmt"
)

// The limits of a packet.
const (
	MaxData = 16 << 10
	MaxSize = 1000 // Rows or columns.
)

// A PacketType says what a packet is for.
type PacketType string

// The types of packet.
const (
	Open   PacketType = "open"
	Data   PacketType = "data"
	Resize PacketType = "resize"
	Close  PacketType = "close"
	Ack    PacketType = "ack"
)

// A Packet is one step of a terminal.
type Packet struct {
	Type       PacketType
	Data       []byte // For Data: from 1 to MaxData bytes.
	Rows, Cols int    // For Open and Resize: from 1 to MaxSize.
	Reason     string // For Close, if said: as in a Status.
}

// Format prints no terminal bytes, whatever the verb.
func (p Packet) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%s packet (%d bytes, %dx%d)", p.Type, len(p.Data), p.Rows, p.Cols)
}

// Check returns an error unless p has what its type needs and nothing more.
func (p Packet) Check() error {
	sized := p.Rows >= 1 && p.Rows <= MaxSize && p.Cols >= 1 && p.Cols <= MaxSize
	unsized, empty := p.Rows == 0 && p.Cols == 0, len(p.Data) == 0
	switch {
	case len(p.Data) > MaxData:
		return Oversized.because("its packet has over 16 KiB of data")
	case !isReason(p.Reason) || p.Reason != "" && p.Type != Close:
		return Malformed.because("its packet's reason is wrong")
	case (p.Type == Open || p.Type == Resize) && sized && empty,
		p.Type == Data && unsized && !empty,
		(p.Type == Close || p.Type == Ack) && unsized && empty:
		return nil
	}
	return Malformed.because("its packet's type, size or data is wrong")
}

type packetBody struct {
	Type   PacketType `json:"type"`
	Data   *string    `json:"data,omitzero"`
	Rows   *int       `json:"rows,omitzero"`
	Cols   *int       `json:"cols,omitzero"`
	Reason string     `json:"reason,omitzero"`
}

func (p Packet) body() packetBody {
	switch p.Type {
	case Data:
		return packetBody{Type: p.Type, Data: new(base64.StdEncoding.EncodeToString(p.Data))}
	case Open, Resize:
		return packetBody{Type: p.Type, Rows: &p.Rows, Cols: &p.Cols}
	}
	return packetBody{Type: p.Type, Reason: p.Reason}
}

func (b packetBody) packet() (Packet, error) {
	p, sized := Packet{Type: b.Type, Reason: b.Reason}, b.Type == Open || b.Type == Resize
	if (b.Data != nil) != (b.Type == Data) || (b.Rows != nil) != sized || (b.Cols != nil) != sized {
		return Packet{}, Malformed.because("its packet has the wrong members")
	}
	if sized {
		p.Rows, p.Cols = *b.Rows, *b.Cols
	}
	if b.Data != nil {
		var err error
		// Even a strict decoder skips line ends.
		if p.Data, err = base64.StdEncoding.Strict().DecodeString(*b.Data); err != nil || base64.StdEncoding.EncodedLen(len(p.Data)) != len(*b.Data) {
			return Packet{}, Malformed.because("its data is not canonical base64")
		}
	}
	return p, p.Check()
}

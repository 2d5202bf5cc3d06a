package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"sync"

	fastjson "github.com/goccy/go-json"
)

// The wire's own types go through goccy/go-json, which is three to five times faster on them than encoding/json.
// FuzzJSONAgreesWithTheStandardLibrary holds the two to the same results.

// Marshal encodes a value as JSON without escaping HTML, which would rewrite raw arguments and swell outputs sixfold.
func Marshal(value any) ([]byte, error) {
	return fastjson.MarshalWithOption(value, fastjson.DisableHTMLEscape())
}

// Unmarshal decodes JSON, ignoring unknown fields. Its errors are those of encoding/json, which callers look into.
func Unmarshal(data []byte, value any) error {
	err := fastjson.Unmarshal(data, value)
	if err != nil {
		return cmp.Or(json.Unmarshal(data, value), err)
	}
	return nil
}

// UnmarshalNumbers is Unmarshal for JSON that is known to be valid, with each number in an "any" as a json.Number.
func UnmarshalNumbers(data []byte, value any) error {
	return fastjson.UnmarshalWithOption(data, value, useNumber)
}

// The library names these options only on its stream decoder, which takes twice as long. The fuzz target's seeds fail
// if an upgrade moves their bits.
func useNumber(option *fastjson.DecodeOption)             { option.Flags |= 1 << 3 }
func disallowUnknownFields(option *fastjson.DecodeOption) { option.Flags |= 1 << 4 }

// Valid is json.Valid.
func Valid(data []byte) bool { return fastjson.Valid(data) }

// maxKeptBuffer is the size of the largest buffer that is kept for the next message.
const maxKeptBuffer = 64 << 10

// A Buffer holds encoded JSON until it is released, for a message that its connection will copy.
type Buffer struct {
	bytes   bytes.Buffer
	encoder *fastjson.Encoder
}

var buffers = sync.Pool{New: func() any {
	b := &Buffer{}
	b.encoder = fastjson.NewEncoder(&b.bytes)
	b.encoder.SetEscapeHTML(false)
	return b
}}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer { return buffers.Get().(*Buffer) }

// Marshal adds a value, encoded as by the function of that name.
func (b *Buffer) Marshal(value any) error {
	err := b.encoder.Encode(value)
	if err == nil {
		b.bytes.Truncate(b.bytes.Len() - len("\n"))
	}
	return err
}

// Bytes are good until the next change.
func (b *Buffer) Bytes() []byte { return b.bytes.Bytes() }

// Release ends the use of the buffer and its bytes.
func (b *Buffer) Release() {
	if b.bytes.Cap() <= maxKeptBuffer {
		b.bytes.Reset()
		buffers.Put(b)
	}
}

package provider

import (
	"encoding/json"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// Detect names the provider whose message or response this is. It reports false for anything else, which includes a
// toolbus request, and a message of plain text that several providers could have written.
func Detect(raw json.RawMessage) (schemas.Format, bool) {
	shape := outlineOf(raw)
	if shape.has("calls", "format", "specversion") {
		return "", false
	}
	for _, p := range providers {
		if p.recognises(shape) {
			return p.name, true
		}
	}
	return "", false
}

// outline is the top of a message, which is enough to tell providers apart.
type outline struct {
	fields fields
	// items are those of a bare list, or of the message's content.
	items []fields
}

func outlineOf(raw json.RawMessage) outline {
	var shape outline
	// What does not decode stays empty, and so is not recognised.
	if isObject(raw) {
		_ = wire.Unmarshal(raw, &shape.fields)
		raw = shape.fields["content"]
	}
	_ = wire.Unmarshal(raw, &shape.items)
	return shape
}

func (o outline) has(keys ...string) bool { return o.fields.has(keys...) }

func (o outline) hasItemOfType(types ...string) bool {
	return slices.ContainsFunc(o.items, func(item fields) bool { return item.is("type", types...) })
}

package catalog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/toolbus/toolbus/bus"
)

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// digestOf is for values made of what was decoded from JSON or YAML, which always encode.
func digestOf(value any) string {
	encoded, _ := bus.Marshal(value)
	return digest(encoded)
}

// fingerprint covers what a decision to allow a call rests on, and leaves out wording and the order of keys.
func fingerprint(t *Tool) string {
	hints := t.Hints
	hints.Metadata = nil
	schema := decodeExactly(t.InputSchema)
	dropWording(schema)
	return digestOf([]any{t.Source, t.Worker, t.Name, schema, hints, decodeExactly(t.Hints.Metadata), t.Permissions, t.Plans, t.Asks})
}

func decodeExactly(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it is valid or absent
	return value
}

// dropWording follows only the keywords that hold schemas: a property or a constant may be called "title" too.
func dropWording(schema any) {
	if list, ok := schema.([]any); ok {
		for _, element := range list {
			dropWording(element)
		}
	}
	object, _ := schema.(map[string]any)
	for keyword, value := range object {
		switch keyword {
		case "title", "description", "examples", "$comment":
			delete(object, keyword)
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
			named, _ := value.(map[string]any)
			for _, member := range named {
				dropWording(member)
			}
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "propertyNames",
			"unevaluatedProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema":
			dropWording(value)
		}
	}
}

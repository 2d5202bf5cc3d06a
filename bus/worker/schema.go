package worker

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolbus/toolbus/internal/wire"
)

func inputSchema(t reflect.Type) (json.RawMessage, error) {
	schema, err := schemaFor(t)
	switch {
	case err != nil:
		return nil, err
	case schema == nil:
		return json.RawMessage(`{"type":"object"}`), nil
	case schema.Type != "object":
		return nil, fmt.Errorf("its input must be a struct or a map, not %s", t)
	}
	return wire.Marshal(schema)
}

// outputSchema returns nil for a type that cannot be described, such as a tree: a tool may do without.
func outputSchema(t reflect.Type) json.RawMessage {
	schema, _ := schemaFor(t)
	if schema == nil {
		return nil
	}
	allowNilMaps(schema)
	encoded, _ := wire.Marshal(schema)
	return encoded
}

// schemaFor returns nil for a type that may hold anything.
func schemaFor(t reflect.Type) (*jsonschema.Schema, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	special := map[reflect.Type]*jsonschema.Schema{}
	findSpecial(t, special)
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		return nil, err
	}
	if t.Kind() == reflect.Slice && len(schema.Types) == 2 {
		schema.Type, schema.Types = schema.Types[1], nil // never null, because emptyForNil replaces a nil slice
	}
	if schema.Type == "" {
		return nil, nil
	}
	return schema, nil
}

// findSpecial notes the types whose JSON is not what their Go shape suggests. Every other visited type maps to nil.
func findSpecial(t reflect.Type, special map[reflect.Type]*jsonschema.Schema) {
	if _, visited := special[t]; visited {
		return
	}
	special[t] = nil
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		findSpecial(t.Elem(), special)
	case t == reflect.TypeFor[time.Time]():
		special[t] = &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		special[t] = &jsonschema.Schema{Type: "number"}
	case encodesItself(t):
		special[t] = &jsonschema.Schema{Types: []string{"null", "boolean", "number", "string", "array", "object"}}
	case implements[encoding.TextMarshaler](t) || implements[encoding.TextUnmarshaler](t):
		special[t] = &jsonschema.Schema{Type: "string"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		special[t] = &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		findSpecial(t.Elem(), special)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			findSpecial(field.Type, special)
		}
	}
}

func encodesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.Unmarshaler](t)
}

func implements[Interface any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Interface]())
}

// allowNilMaps lets the maps within a value be null, as its slices already may.
func allowNilMaps(schema *jsonschema.Schema) {
	inner := []*jsonschema.Schema{schema.Items, schema.AdditionalProperties}
	for _, child := range slices.AppendSeq(inner, maps.Values(schema.Properties)) {
		if child == nil {
			continue
		}
		// A struct's schema forbids other properties by "not"; a map's describes them.
		if child.Type == "object" && child.AdditionalProperties != nil && child.AdditionalProperties.Not == nil {
			child.Type, child.Types = "", []string{"null", "object"}
		}
		allowNilMaps(child)
	}
}

package arguments

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

var (
	someKeys   = []string{"a", "A", "b"}
	someTypes  = []string{"string", "boolean", "number", "integer", "array", "object", "null"}
	someLeaves = []any{"x", "y", "", true, nil, json.Number("1"), json.Number("-0"), json.Number("1.0"), json.Number("1.5"), json.Number("1e-1")}
)

// drawCase makes a value, and a schema that mostly fits it, so that both verdicts are common.
func drawCase(t *rapid.T, kind string, depth int) (schema map[string]any, value any) {
	sometimes := func() bool { return rapid.IntRange(0, 7).Draw(t, "sometimes") == 5 }
	part := func() (map[string]any, any) {
		return drawCase(t, rapid.SampledFrom([]string{"leaf", "leaf", "array", "object"}[:min(4, 2+2*depth)]).Draw(t, "kind"), depth-1)
	}
	schema = map[string]any{}
	switch kind {
	case "object":
		properties, object := map[string]any{}, map[string]any{}
		for _, key := range rapid.SliceOfN(rapid.SampledFrom(someKeys), 0, 3).Draw(t, "keys") {
			if properties[key], object[key] = part(); sometimes() {
				delete(properties, key)
			}
		}
		schema["properties"], value = properties, object
	case "array":
		items, first := part()
		if schema["items"], value = items, []any{first}; sometimes() {
			value = []any{first, rapid.SampledFrom(someLeaves).Draw(t, "second")}
		}
	default:
		value = rapid.SampledFrom(someLeaves).Draw(t, "leaf")
	}
	if sometimes() {
		schema["type"] = rapid.SliceOfNDistinct(rapid.SampledFrom(someTypes), 1, 4, rapid.ID).Draw(t, "types")
	}
	if sometimes() {
		extra := rapid.SampledFrom([][2]any{
			{"required", someKeys[:1]}, {"required", someKeys[1:]}, {"enum", someLeaves[:1]}, {"enum", someLeaves[3:6]},
			{"type", "integer"}, {"additionalProperties", false}, {"items", []any{false}}, {"items", false}, {"minLength", 1},
			{"$schema", "http://json-schema.org/draft-04/schema#"},
		}).Draw(t, "extra")
		schema[extra[0].(string)] = extra[1]
	}
	return schema, value
}

func TestThePlainCheckNeverChangesAVerdict(t *testing.T) {
	var passed, refused int
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			document, value := drawCase(t, "object", 2)
			text, _ := json.Marshal(document)
			input, _ := json.Marshal(value)
			schema, err := Compile(text, 16)
			if err != nil {
				continue
			}
			validator := *schema
			validator.plain = nil
			got, gotErr := schema.Check(input)
			want, wantErr := validator.Check(input)
			if string(got) != string(want) || (gotErr == nil) != (wantErr == nil) {
				t.Fatalf("%s against %s: got %s (%v), want %s (%v)", input, text, got, gotErr, want, wantErr)
			}
			if schema.plain.passes(value) {
				passed++
			} else if wantErr != nil {
				refused++
			}
		}
	})
	if passed == 0 || refused == 0 {
		t.Errorf("%d cases passed the plain check, and %d were refused", passed, refused)
	}
}

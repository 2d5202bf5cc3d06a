package provider_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolbus/toolbus/internal/provider"
	"github.com/toolbus/toolbus/schemas"
)

var exports = map[string]struct{ schema, want, valid string }{
	"order and digits are kept": {
		schema: `{"type":"object","properties":{"z":{"maximum":9007199254740995},"a":{"default":{"$schema":1,"type":"array"}}}}`,
		want:   `{"type":"object","properties":{"z":{"maximum":9007199254740995},"a":{"default":{"$schema":1,"type":"array"}}}}`,
		valid:  `{"z":1}`,
	},
	"oneOf": {
		schema: `{"oneOf":[{"properties":{"kind":{"const":"id"},"id":{"type":"integer"}},"required":["kind","id"]},
			{"properties":{"kind":{"const":"name"},"name":{"type":"string"}},"required":["kind","name"]}]}`,
		want: `{"type":"object","properties":{"kind":{"anyOf":[{"const":"id"},{"const":"name"}]},"id":{"type":"integer"},"name":{"type":"string"}},
			"required":["kind"],"description":"Give (kind, id) or (kind, name)."}`,
		valid: `{"kind":"name","name":"x"}`,
	},
	"anyOf beside properties": {
		schema: `{"type":"object","properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}],"not":{"required":["c"]}}`,
		want:   `{"type":"object","properties":{"a":{},"b":{}},"description":"Give (a) or (b)."}`,
		valid:  `{"b":1}`,
	},
	"allOf with a reference": {
		schema: `{"allOf":[{"$ref":"#/$defs/base"},{"properties":{"b":{}},"required":["b"]}],"$defs":{"base":{"properties":{"a":{}},"required":["a"]}}}`,
		want:   `{"type":"object","$defs":{"base":{"properties":{"a":{}},"required":["a"]}},"properties":{"a":{},"b":{}},"required":["a","b"]}`,
		valid:  `{"a":1,"b":2}`,
	},
	"a recursive root": {
		schema: `{"$ref":"#/$defs/node","$defs":{"node":{"properties":{"next":{"$ref":"#/$defs/node"}}}}}`,
		want:   `{"type":"object","$defs":{"node":{"properties":{"next":{"$ref":"#/$defs/node"}}}},"properties":{"next":{"$ref":"#/$defs/node"}}}`,
		valid:  `{"next":{"next":{}}}`,
	},
	"a reference into a branch": {
		schema: `{"anyOf":[{"properties":{"a":{"type":"string"},"b":{"$ref":"#/anyOf/0/properties/a"}}}]}`,
		valid:  `{"b":"x"}`,
	},
	"draft-07 tuples and bare arrays": {
		schema: `{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"at":{"type":"array","items":[{"type":"number"}]},"any":{"type":"array"}}}`,
		want:   `{"type":"object","properties":{"at":{"type":"array","prefixItems":[{"type":"number"}],"items":{}},"any":{"type":"array","items":{}}}}`,
		valid:  `{"at":[1,"x"]}`,
	},
	"draft-04 bounds": {
		schema: `{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"n":{"minimum":0,"exclusiveMinimum":true,"maximum":9,"exclusiveMaximum":false}}}`,
		want:   `{"type":"object","properties":{"n":{"exclusiveMinimum":0,"maximum":9}}}`,
		valid:  `{"n":9}`,
	},
	"names that Anthropic refuses": {
		schema: `{"properties":{"$top":{"type":"integer"},"q":{}},"additionalProperties":false}`,
		want:   `{"type":"object","properties":{"q":{}},"additionalProperties":false,"patternProperties":{"^\\$top$":{"type":"integer"}}}`,
		valid:  `{"$top":3}`,
	},
}

func exported(t *testing.T, schema string) string {
	t.Helper()
	tools, err := provider.Tools(schemas.FormatAnthropic, toolsWith(1, schema))
	var tool struct {
		Schema json.RawMessage `json:"input_schema"`
	}
	if err != nil || json.Unmarshal(tools[0], &tool) != nil {
		t.Fatalf("%s was exported as %s: %v", schema, tools, err)
	}
	return string(tool.Schema)
}

func validate(schema, value string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:tool", document); err != nil {
		return err
	}
	compiled, err := compiler.Compile("urn:tool")
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err != nil {
		return err
	}
	return compiled.Validate(instance)
}

func TestExportedSchemasAreLoosenedAndStillTakeGoodArguments(t *testing.T) {
	for name, c := range exports {
		t.Run(name, func(t *testing.T) {
			got := exported(t, c.schema)
			if c.want != "" {
				wantJSON(t, got, c.want)
			}
			for _, schema := range []string{c.schema, got} {
				if err := validate(schema, c.valid); err != nil {
					t.Errorf("%s: %v", schema, err)
				}
			}
		})
	}
}

func FuzzExportedSchema(f *testing.F) {
	for _, c := range exports {
		f.Add(c.schema)
	}
	f.Add(`{"$ref":"#/$defs/a","$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"},{"$ref":"#"}]}}}`)
	f.Add(`{"oneOf":[],"oneOf":[{}],"type":"string","type":1}`)
	f.Fuzz(func(t *testing.T, schema string) {
		var root map[string]json.RawMessage
		if err := json.Unmarshal([]byte(exported(t, schema)), &root); err != nil {
			t.Fatal(err)
		}
		if string(root["type"]) != `"object"` || !strings.HasPrefix(string(root["properties"]), "{") {
			t.Errorf("the root is not an object with properties: %s", root)
		}
		for _, keyword := range []string{"oneOf", "anyOf", "allOf", "not", "enum", "$schema"} {
			if root[keyword] != nil {
				t.Errorf("%s is still at the root", keyword)
			}
		}
	})
}

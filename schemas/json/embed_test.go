package schemajson_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	schemajson "github.com/toolbus/toolbus/schemas/json"
)

func TestBundleValidatesTheWire(t *testing.T) {
	bundle := schemajson.Bundle("#/$defs/")
	raw, err := json.Marshal(map[string]any{"$defs": bundle})
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:wire", document); err != nil {
		t.Fatal(err)
	}
	compiled := map[string]*jsonschema.Schema{}
	for name := range bundle {
		if compiled[name], err = compiler.Compile("urn:wire#/$defs/" + name); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		schema, value string
		valid         bool
	}{
		{"RunRequest", `{"session_id":"s","calls":[{"name":"a","arguments":"{}"}]}`, true},
		{"RunRequest", `{"calls":[]}`, false},
		{"RunRequest", `{"session_id":"s","calls":[{"id":"c"}]}`, false},
		{"RunRequest", `{"session_id":"s","on_denial":"some"}`, false},
		{"RunRequest", `{"session_id":"s","wait":1}`, false},
		{"Batch", `{"session_id":"s","batch_id":"b","state":"running","added_later":1}`, true},
		{"Answer", `{"error":{"code":"a_tools_own","message":"no"}}`, true},
		{"ToolStarted", `{"source":"s","worker":"w","instance":"i","attempt":1}`, false},
	} {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(c.value))
		if err != nil {
			t.Fatal(err)
		}
		if err := compiled[c.schema].Validate(value); (err == nil) != c.valid {
			t.Errorf("%s %s: valid is %v, and the error is %v", c.schema, c.value, c.valid, err)
		}
	}
}

package console

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
	schemajson "github.com/toolbus/toolbus/schemas/json"
)

var update = flag.Bool("update", false, "rewrite wire.d.ts")

// TestWireTypesMatchTheSchemas lets tsc catch a console that has fallen behind the wire.
func TestWireTypesMatchTheSchemas(t *testing.T) {
	want := declareWire(t)
	if *update {
		if err := os.WriteFile("wire.d.ts", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile("wire.d.ts"); err != nil || string(got) != want {
		t.Fatalf("wire.d.ts is out of date (%v): run make generate", err)
	}
}

type declarations struct {
	t         *testing.T
	byName    map[string]string
	rawFields map[string]bool
}

func declareWire(t *testing.T) string {
	d := declarations{t, map[string]string{}, map[string]bool{}}
	verbs := map[string]string{}
	for _, route := range bus.Routes() {
		// Events come by stream, and their data is not free-form.
		if (route.Family == bus.FamilyPermission || route.Family == bus.FamilyQuery) && route.Name != "events" {
			verbs[route.Name] = fmt.Sprintf("  %s: { request: %s; reply: %s };\n", route.Name, d.use(route.Request.Name()), d.use(route.Reply.Name()))
		}
	}
	var events strings.Builder
	for _, event := range schemas.EventSpecs() {
		fmt.Fprintf(&events, "  '%s': %s;\n", event.Type.Name(), d.use(event.Data.Name()))
	}
	for _, name := range []string{"Identity", "Rejection"} {
		d.use(name)
	}
	return "// Generated from the JSON Schemas by \"make generate\". Do not edit.\n\n" +
		"/** The source text of any JSON value. */\nexport type RawJson = string;\n" +
		"export type RawField = '" + strings.Join(slices.Sorted(maps.Keys(d.rawFields)), "' | '") + "';\n" +
		"export type Verbs = {\n" + strings.Join(slices.Sorted(maps.Values(verbs)), "") + "};\n" +
		"export type EventData = {\n" + events.String() + "};\n" +
		"export type BatchRef = Pick<Prompt, 'agent' | 'session_id' | 'batch_id'>;\n" +
		strings.Join(slices.Sorted(maps.Values(d.byName)), "")
}

func (d declarations) use(name string) string {
	if _, known := d.byName[name]; known {
		return name
	}
	d.byName[name] = ""
	var schema jsonschema.Schema
	text, err := schemajson.Files.ReadFile(name + ".json")
	if err = cmp.Or(err, wire.Unmarshal(text, &schema)); err != nil {
		d.t.Fatal(err)
	}
	d.byName[name] = fmt.Sprintf("export type %s = %s;\n", name, d.typeOf(&schema))
	return name
}

func (d declarations) typeOf(schema *jsonschema.Schema) string {
	switch {
	case schema.Ref != "":
		return d.use(strings.TrimSuffix(schema.Ref, ".json"))
	case schema.Enum != nil:
		values := make([]string, len(schema.Enum))
		for i, value := range schema.Enum {
			values[i] = fmt.Sprintf("'%s'", value)
		}
		return strings.Join(values, " | ")
	case schema.Type == "array":
		return d.typeOf(schema.Items) + "[]"
	case schema.Type == "object":
		return d.fields(schema)
	case schema.Type == "integer":
		return "number"
	default:
		return cmp.Or(schema.Type, "RawJson")
	}
}

func (d declarations) fields(schema *jsonschema.Schema) string {
	var fields strings.Builder
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		kind, optional := d.typeOf(schema.Properties[name]), "?"
		if slices.Contains(schema.Required, name) {
			optional = ""
		}
		if kind == "RawJson" {
			d.rawFields[name] = true
		}
		fmt.Fprintf(&fields, "  %s%s: %s;\n", name, optional, kind)
	}
	return "{\n" + fields.String() + "}"
}

package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

func TestThePromisedSchemas(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(testenv.Root(t, "schemas", "json", "*.json"))
	check(t, err)
	var current facts
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		describeSchema(t, &current, strings.TrimSuffix(filepath.Base(path), ".json"), text)
	}
	hold(t, "schemas", current, always)
}

// describeSchema makes each property and each word of an enum a fact of its own, so those may be added. All other
// keywords of a schema are one fact, so a new constraint or required property is a break.
func describeSchema(t *testing.T, f *facts, name string, text json.RawMessage) {
	var parts struct {
		Properties map[string]json.RawMessage
		Items      json.RawMessage
		Enum       []json.RawMessage
		Examples   []json.RawMessage
		Required   []string
	}
	var rest map[string]any
	if json.Unmarshal(text, &rest) != nil {
		f.add("%s %s", name, text)
		return
	}
	check(t, json.Unmarshal(text, &parts))
	for property, schema := range parts.Properties {
		describeSchema(t, f, name+"."+property, schema)
	}
	if parts.Items != nil {
		describeSchema(t, f, name+"[]", parts.Items)
	}
	for _, word := range parts.Enum {
		f.add("%s may be %s", name, word)
		rest["enum"] = true
	}
	for _, word := range parts.Examples {
		f.add("%s may be %s", name, word)
	}
	if parts.Required != nil {
		rest["required"] = slices.Sorted(slices.Values(parts.Required))
	}
	for _, keyword := range []string{"properties", "items", "examples", "description", "title", "$schema"} {
		delete(rest, keyword)
	}
	keywords, err := json.Marshal(rest)
	check(t, err)
	f.add("%s %s", name, keywords)
}

func TestABreakOfASchemaIsCaught(t *testing.T) {
	t.Parallel()
	const sample = `{"type": "object", "description": "Old words.", "required": ["id"], "properties": {
		"id": {"type": "string"}, "note": {"type": "string"}, "levels": {"type": "array", "items": {"enum": ["read", "write"]}}}}`
	tryChanges(t, sample, func(text string) (f facts) {
		describeSchema(t, &f, "Sample", []byte(text))
		return f
	}, []change{
		{"Old words", "New words", nil},
		{`"note":`, `"more": true, "note":`, errUnpromised},
		{`"write"`, `"write", "admin"`, errUnpromised},
		{`, "write"`, ``, errBroken},
		{`"note"`, `"remark"`, errBroken},
		{`["id"]`, `["id", "note"]`, errBroken},
		{`"string"`, `"integer"`, errBroken},
		{`"string"`, `"string", "maxLength": 3`, errBroken},
	})
}

func TestThePromisedSubjects(t *testing.T) {
	t.Parallel()
	var current facts
	for _, route := range bus.Routes() {
		subject := route.Subject("NAME")
		current.add("%s takes %s and answers %s as %s", subject, route.Request.Name(), route.Reply.Name(), route.ReplyType)
		for _, role := range []schemas.Role{schemas.RoleAgent, schemas.RoleApprover, schemas.RoleObserver, schemas.RoleWorker, schemas.RoleAdmin} {
			if route.Family.Allows(role) {
				current.add("%s is open to %s", subject, role)
			}
		}
	}
	for _, call := range bus.CallRoutes() {
		current.add("%s carries %s", bus.FamilyCall.Subject("WORKER", "INSTANCE", call.Name), bus.CallType(call.Name))
	}
	for _, event := range schemas.EventSpecs() {
		subject := bus.EventSubject(schemas.BatchRef{Agent: "AGENT", SessionID: "A SESSION", BatchID: "A.BATCH"}, event.Type)
		if event.Delivery == schemas.DeliveryBroadcast {
			subject = bus.BroadcastSubject(event.Type)
		}
		current.add("%s", subject)
		current.add("%s holds %s", event.Type, event.Data.Name())
		if event.Delivery == schemas.DeliveryStored {
			current.add("%s is stored", event.Type)
		}
	}
	hold(t, "subjects", current, always)
}

package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/wire"
)

// exportSchema is an input schema in the form that every provider takes: a plain object at the root, in draft 2020-12.
func exportSchema(raw json.RawMessage) object {
	schema := flattenRoot(parseObject(modernise(raw)))
	if schema.get("type") == nil {
		schema = append(object{{key: "type"}}, schema...)
	}
	schema.set("type", json.RawMessage(`"object"`))
	if !isObject(schema.get("properties")) {
		schema.set("properties", json.RawMessage(`{}`))
	}
	return schema
}

// modernise rewrites, at every depth, what is legal in some draft but refused by some provider.
func modernise(raw json.RawMessage) json.RawMessage {
	if !isObject(raw) {
		return raw
	}
	schema := parseObject(raw)
	schema.remove("$schema")
	if tuple := schema.get("items"); isList(tuple) {
		rest := schema.get("additionalItems")
		schema.remove("items", "additionalItems")
		schema.set("prefixItems", tuple)
		if rest != nil {
			schema.set("items", rest)
		}
	}
	for _, bound := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		// In draft 4 these are flags on the plain bounds.
		if flag, limit := string(schema.get(bound[0])), schema.get(bound[1]); flag == "true" && limit != nil {
			schema.set(bound[0], limit)
			schema.remove(bound[1])
		} else if flag == "true" || flag == "false" {
			schema.remove(bound[0])
		}
	}
	// OpenAI refuses an array that says nothing of its items.
	if schema.get("items") == nil && strings.Contains(string(schema.get("type")), `"array"`) {
		schema.set("items", json.RawMessage(`{}`))
	}
	return mapSubschemas(schema, modernise).raw()
}

// mapSubschemas replaces each schema directly inside this one. Data, such as a default, is left alone.
func mapSubschemas(schema object, change func(json.RawMessage) json.RawMessage) object {
	for i, m := range schema {
		switch m.key {
		case "items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties", "propertyNames", "contains",
			"not", "if", "then", "else":
			schema[i].value = change(m.value)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			var list []json.RawMessage
			if wire.Unmarshal(m.value, &list) == nil {
				for j := range list {
					list[j] = change(list[j])
				}
				schema[i].value = encode(list)
			}
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies":
			named := parseObject(m.value)
			for j := range named {
				named[j].value = change(named[j].value)
			}
			schema[i].value = named.raw()
		}
	}
	return schema
}

// keepReferenced moves a keyword that is about to leave the root into $defs, if some $ref points into it.
func keepReferenced(schema object, keyword string) object {
	if schema.get(keyword) == nil {
		return schema
	}
	home, found := "root_"+keyword, false
	var redirect func(json.RawMessage) json.RawMessage
	redirect = func(raw json.RawMessage) json.RawMessage {
		if !isObject(raw) {
			return raw
		}
		node := parseObject(raw)
		if ref := field[string](node, "$ref"); strings.HasPrefix(ref+"/", "#/"+keyword+"/") {
			node.set("$ref", encode("#/$defs/"+home+ref[1:]))
			found = true
		}
		return mapSubschemas(node, redirect).raw()
	}
	schema = mapSubschemas(slices.Clone(schema), redirect)
	if found {
		defs := schema.child("$defs")
		defs.set(home, object{{keyword, schema.get(keyword)}}.raw())
		schema.set("$defs", defs.raw())
	}
	return schema
}

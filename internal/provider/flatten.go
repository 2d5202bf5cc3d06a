package provider

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/toolbus/toolbus/internal/wire"
)

// Anthropic or OpenAI refuses a whole request if one tool's schema has any of these at its root.
var refusedAtRoot = []string{"allOf", "anyOf", "oneOf", "not", "enum", "const", "$ref"}

// flattenRoot replaces a root's combinators with the properties of all their branches.
func flattenRoot(schema object) object {
	if !slices.ContainsFunc(schema, func(m member) bool { return slices.Contains(refusedAtRoot, m.key) }) {
		return schema
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not"} {
		schema = keepReferenced(schema, keyword)
	}
	merged := (&flattener{root: schema, steps: 1000}).shape(schema)
	schema.remove(refusedAtRoot...)
	schema.set("properties", merged.properties.raw())
	if len(merged.required) > 0 {
		schema.set("required", encode(merged.required))
	}
	if len(merged.notes) > 0 {
		description := field[string](schema, "description") + " " + strings.Join(merged.notes, " ")
		schema.set("description", encode(strings.TrimSpace(description)))
	}
	return schema
}

// shape is what a schema says of an object's fields.
type shape struct {
	properties object
	required   []string
	// notes tell the model in words what flattening lost.
	notes []string
}

type flattener struct {
	root object
	// steps bounds the work, since references can multiply it.
	steps int
	// following holds the references being followed, which must not be followed again.
	following []string
}

func (f *flattener) shape(schema object) shape {
	if f.steps--; f.steps < 0 {
		return shape{}
	}
	merged := shape{properties: schema.child("properties"), required: field[[]string](schema, "required")}
	if ref := field[string](schema, "$ref"); ref != "" && !slices.Contains(f.following, ref) {
		f.following = append(f.following, ref)
		merged.and(f.shape(f.resolve(ref)))
		f.following = f.following[:len(f.following)-1]
	}
	for _, branch := range field[[]json.RawMessage](schema, "allOf") {
		merged.and(f.shape(parseObject(branch)))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var branches []shape
		for _, branch := range field[[]json.RawMessage](schema, keyword) {
			branches = append(branches, f.shape(parseObject(branch)))
		}
		if len(branches) > 0 {
			merged.and(either(branches))
		}
	}
	return merged
}

// resolve follows a JSON Pointer within the schema. Any other reference gives an empty schema, which is safe because
// calls are validated against the original.
func (f *flattener) resolve(ref string) object {
	pointer, local := strings.CutPrefix(ref, "#/")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil {
		return nil
	}
	node := f.root.raw()
	for token := range strings.SplitSeq(pointer, "/") {
		var list []json.RawMessage
		if i, err := strconv.Atoi(token); err == nil && wire.Unmarshal(node, &list) == nil && 0 <= i && i < len(list) {
			node = list[i]
		} else {
			node = parseObject(node).get(strings.NewReplacer("~1", "/", "~0", "~").Replace(token))
		}
	}
	return parseObject(node)
}

// and merges in a shape that must also hold, as for allOf. If both describe a property, the first description is kept.
func (s *shape) and(other shape) {
	for _, property := range other.properties {
		if s.properties.get(property.key) == nil {
			s.properties = append(s.properties, property)
		}
	}
	for _, name := range other.required {
		if !slices.Contains(s.required, name) {
			s.required = append(s.required, name)
		}
	}
	s.notes = append(s.notes, other.notes...)
}

// either merges the branches of anyOf or oneOf. The result has the properties of every branch, and requires only those
// that all branches require.
func either(branches []shape) shape {
	merged := shape{required: slices.Clone(branches[0].required)}
	variants := map[string][]json.RawMessage{}
	for _, branch := range branches {
		merged.required = slices.DeleteFunc(merged.required, func(name string) bool { return !slices.Contains(branch.required, name) })
		for _, property := range branch.properties {
			known := variants[property.key]
			if len(known) == 0 {
				merged.properties = append(merged.properties, property)
			}
			if !slices.ContainsFunc(known, func(v json.RawMessage) bool { return bytes.Equal(v, property.value) }) {
				variants[property.key] = append(known, property.value)
			}
		}
	}
	for i, property := range merged.properties {
		if known := variants[property.key]; len(known) > 1 {
			merged.properties[i].value = object{{"anyOf", encode(known)}}.raw()
		}
	}
	var forms []string
	for _, branch := range branches {
		if len(branch.required) == len(merged.required) {
			return merged
		}
		forms = append(forms, "("+strings.Join(branch.required, ", ")+")")
	}
	merged.notes = []string{"Give " + strings.Join(forms, " or ") + "."}
	return merged
}

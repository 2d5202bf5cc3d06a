package arguments

import (
	"encoding/json"
	"slices"
	"strings"
)

// plain is a schema that uses only the few keywords that most tools do. It can say that a value is surely valid, at a
// fraction of the validator's cost. When it cannot, the validator has the last word, and names the cause.
type plain struct {
	// types, unless nil, are those that a value may have.
	types      []string
	properties map[string]*plain
	required   []string
	items      *plain
	// enum, unless nil, holds the strings that the value may be.
	enum []string
}

// plainOf reads a schema that has compiled, and returns nil if it is not plain. A part that is not plain is nil.
func plainOf(document any) *plain {
	keywords, ok := document.(map[string]any)
	if !ok {
		return nil
	}
	p := &plain{}
	for keyword, value := range keywords {
		switch keyword {
		case "$schema", "title", "description", "default", "examples":
		case "additionalProperties": // no undeclared property passes here in any case
		case "type":
			p.types = stringsIn(value)
		case "required":
			p.required = stringsIn(value)
		case "enum":
			p.enum = stringsIn(value)
		case "items":
			p.items = plainOf(value)
		case "properties":
			properties, _ := value.(map[string]any)
			p.properties = make(map[string]*plain, len(properties))
			for name, property := range properties {
				p.properties[name] = plainOf(property)
			}
		default:
			return nil
		}
	}
	return p
}

// stringsIn lists a string, or the strings of a list. It never returns nil.
func stringsIn(value any) []string {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	found := []string{}
	for _, element := range list {
		if text, ok := element.(string); ok {
			found = append(found, text)
		}
	}
	return found
}

// passes reports whether a value is surely valid, and has neither a null to drop nor an undeclared key to look into.
func (p *plain) passes(value any) bool {
	if p == nil {
		return false
	}
	if text, ok := value.(string); p.enum != nil && (!ok || !slices.Contains(p.enum, text)) {
		return false
	}
	switch value := value.(type) {
	case string:
		return p.takes("string")
	case bool:
		return p.takes("boolean")
	case json.Number:
		return p.takes("number") || p.takes("integer") && !strings.ContainsAny(string(value), ".eE")
	case []any:
		return p.takes("array") && !slices.ContainsFunc(value, func(element any) bool { return !p.items.passes(element) })
	case map[string]any:
		for key, member := range value {
			if !p.properties[key].passes(member) {
				return false
			}
		}
		return p.takes("object") && !slices.ContainsFunc(p.required, func(key string) bool { return value[key] == nil })
	default:
		return false
	}
}

func (p *plain) takes(jsonType string) bool {
	return p.types == nil || slices.Contains(p.types, jsonType)
}

// Package schemajson holds the JSON Schemas of the wire, which are generated from the types in package schemas.
package schemajson

import (
	"bytes"
	"embed"
	"encoding/json"
	"regexp"
	"strings"
)

// Files has a schema for each type, named after it, as in "RunRequest.json". They refer to each other by file name.
//
//go:embed *.json
var Files embed.FS

var reference = regexp.MustCompile(`"\$ref": "(\w+)\.json"`)

// Bundle gives every schema by its type's name, for use inside one document. Each reference becomes the prefix and a
// name: for OpenAPI, the prefix is "#/components/schemas/".
func Bundle(prefix string) map[string]json.RawMessage {
	replacement := []byte(`"$$ref": "` + strings.ReplaceAll(prefix, "$", "$$") + `${1}"`)
	bundle := map[string]json.RawMessage{}
	entries, _ := Files.ReadDir(".") // embedded files cannot fail to read
	for _, entry := range entries {
		schema, _ := Files.ReadFile(entry.Name())
		// Only a document's root may name its dialect.
		schema = bytes.Replace(schema, []byte(`"$schema": "https://json-schema.org/draft/2020-12/schema",`), nil, 1)
		bundle[strings.TrimSuffix(entry.Name(), ".json")] = reference.ReplaceAll(schema, replacement)
	}
	return bundle
}

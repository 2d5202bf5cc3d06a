package mcpclient

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolbus/toolbus/internal/wire"
)

const (
	encodedStart = "=?base64?"
	encodedEnd   = "?="
)

// argumentHeaders repeats the arguments that the schema marks with x-mcp-header, as the modern protocol requires.
func argumentHeaders(schema, arguments json.RawMessage) map[string]string {
	var object struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	var values map[string]json.RawMessage
	if wire.Unmarshal(schema, &object) != nil || len(object.Properties) == 0 || wire.Unmarshal(arguments, &values) != nil {
		return nil
	}
	headers := map[string]string{}
	for name, value := range values {
		var property struct {
			Header string `json:"x-mcp-header"`
		}
		if wire.Unmarshal(object.Properties[name], &property) != nil {
			continue
		}
		switch value[0] {
		case '{':
			maps.Copy(headers, argumentHeaders(object.Properties[name], value))
		case '[', 'n':
		default:
			if httpguts.ValidHeaderFieldName(property.Header) {
				headers["Mcp-Param-"+property.Header] = headerValue(value)
			}
		}
	}
	return headers
}

// headerValue writes a string, number or boolean, in base64 if a header could not hold it as it is.
func headerValue(value json.RawMessage) string {
	var text string
	if wire.Unmarshal(value, &text) != nil {
		return string(value)
	}
	visible := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if visible && text != "" && text == strings.TrimSpace(text) && !strings.HasPrefix(text, encodedStart) {
		return text
	}
	return encodedStart + base64.StdEncoding.EncodeToString([]byte(text)) + encodedEnd
}

// Package arguments checks a call's arguments against its tool's input schema, without changing what the model wrote.
package arguments

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/toolbus/toolbus/internal/wire"
)

// Unwrap returns the JSON object in raw, which providers send as it is, or encoded in a string once or more.
// Nothing at all, blanks and null mean an empty object.
func Unwrap(raw []byte) ([]byte, error) {
	for {
		raw = bytes.Trim(raw, space)
		if len(raw) == 0 || string(raw) == "null" {
			return []byte("{}"), nil
		}
		if err := checkSyntax(raw); err != nil {
			return nil, fmt.Errorf("the arguments are %w", err)
		}
		if err := checkSurrogates(raw); err != nil {
			return nil, err
		}
		if raw[0] == '{' {
			return raw, nil
		}
		if raw[0] != '"' {
			return nil, fmt.Errorf("the arguments must be a JSON object, got %s", kindAt(raw[0]))
		}
		var inner string
		if err := json.Unmarshal(raw, &inner); err != nil {
			return nil, err
		}
		raw = []byte(inner)
	}
}

func checkSyntax(raw []byte) error {
	if !utf8.Valid(raw) {
		return errors.New("not UTF-8")
	}
	if wire.Valid(raw) {
		return nil
	}
	err := json.Unmarshal(raw, new(json.RawMessage))
	// With a blank added, input that merely ends early fails only after its last byte.
	if late, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(append(bytes.Clone(raw), ' '), new(json.RawMessage))); ok {
		if late.Offset > int64(len(raw)) {
			return fmt.Errorf("cut off: the JSON ends early, after %d bytes", len(raw))
		}
		return fmt.Errorf("not valid JSON: %w, at byte %d", err, late.Offset)
	}
	return fmt.Errorf("not valid JSON: %w", err)
}

func kindAt(first byte) string {
	switch first {
	case '[':
		return "an array"
	case 't', 'f':
		return "a boolean"
	default:
		return "a number"
	}
}

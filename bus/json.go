package bus

import (
	"bytes"
	"cmp"
	"encoding/json"

	fastjson "github.com/goccy/go-json"
)

// The wire's own types go through goccy/go-json, which is three to five times faster on them than encoding/json.
// FuzzJSONAgreesWithTheStandardLibrary holds the two to the same results.

// Marshal encodes a value as JSON without escaping HTML, which would rewrite raw arguments and swell outputs sixfold.
func Marshal(value any) ([]byte, error) {
	return fastjson.MarshalWithOption(value, fastjson.DisableHTMLEscape())
}

// Unmarshal decodes JSON, ignoring unknown fields. Its errors are those of encoding/json, which callers look into.
func Unmarshal(data []byte, value any) error {
	err := fastjson.Unmarshal(data, value)
	if err != nil {
		return cmp.Or(json.Unmarshal(data, value), err)
	}
	return nil
}

// UnmarshalNumbers is Unmarshal for JSON that is known to be valid, with each number in an "any" as a json.Number.
func UnmarshalNumbers(data []byte, value any) error {
	decoder := fastjson.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(value)
}

func appendJSON(buffer []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(buffer)
	if err := fastjson.NewEncoder(out).EncodeWithOption(value, fastjson.DisableHTMLEscape()); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

package bus

import (
	"bytes"
	"encoding/json"
)

// Marshal encodes a value as JSON without escaping HTML, which would rewrite raw arguments and swell outputs sixfold.
func Marshal(value any) ([]byte, error) { return appendJSON(nil, value) }

// Unmarshal decodes JSON, ignoring unknown fields.
func Unmarshal(data []byte, value any) error { return json.Unmarshal(data, value) }

func appendJSON(buffer []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(buffer)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

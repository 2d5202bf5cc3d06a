package wire

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzDepthAgreesWithADecoder(f *testing.F) {
	f.Add([]byte(`{"a":[[1],"[[\"[",{"b\\":{}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		TooDeep(data, 1)
		if !json.Valid(data) {
			return
		}
		decoder, depth, deepest := json.NewDecoder(bytes.NewReader(data)), 0, 0
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('{'), json.Delim('['):
				depth++
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		if TooDeep(data, deepest) || deepest > 0 && !TooDeep(data, deepest-1) {
			t.Errorf("its depth is %d", deepest)
		}
	})
}

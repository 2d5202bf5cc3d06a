package view

import (
	"encoding/json"
	"testing"
)

func TestOnlyNeedlessEscapesAreSpelledOut(t *testing.T) {
	for raw, want := range map[string]string{
		`{"a": "i \u003c n \u0026\u0026 caf\u00E9"}`: `{"a":"i < n && café"}`,
		`["\u0072m", 1.50]`:                          `["rm",1.50]`,
		`"\\u003c \\\u003c"`:                         `"\\u003c \\<"`,
		`"\u0022 \u005c \n"`:                         `"\u0022 \u005c \n"`,
		`"\u001b \u202e \u00a0 \ud83d"`:              `"\u001b \u202e \u00a0 \ud83d"`,
	} {
		if got := compact(json.RawMessage(raw)); got != want {
			t.Errorf("%s is shown as %s, want %s", raw, got, want)
		}
	}
}

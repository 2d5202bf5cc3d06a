package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWhatWouldNotShowIsEscaped(t *testing.T) {
	got := Visible("é会<b>\x1b[2J\r\n\u009b\u202e\u200b\ufe0f\u3164\U000e0041\x7f\xff")
	if want := `é会<b>\u001b[2J\r\n\u009b\u202e\u200b\ufe0f\u3164\udb40\udc41\u007f\ufffd`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzJSONShowsAllAndKeepsItsValue(f *testing.F) {
	f.Add("a\u202e\\\x1b\U000e0041\u009b")
	f.Fuzz(func(t *testing.T, text string) {
		var out strings.Builder
		var back string
		if err := NewScreen(&out).JSON(text); err != nil || json.Unmarshal([]byte(out.String()), &back) != nil {
			t.Fatalf("%q, %v", &out, err)
		}
		if utf8.ValidString(text) && back != text || strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), hidden) {
			t.Fatalf("%q became %q", text, &out)
		}
	})
}

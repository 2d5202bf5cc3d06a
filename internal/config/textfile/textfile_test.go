package textfile

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func inUTF16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestSavedFormsReadLikeTheCleanText(t *testing.T) {
	t.Parallel()
	const clean = "a: größe\nb: 🙂\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, saved := range map[string]string{
		"clean": clean, "mark": "\ufeff" + clean, "two marks": "\ufeff\ufeff" + clean, "CRLF": windows, "end mark": windows + "\x1a",
		"CR": strings.ReplaceAll(clean, "\n", "\r"), "CRCRLF": strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"UTF-16LE": inUTF16(windows, unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE": inUTF16(clean, unicode.BigEndian, unicode.UseBOM),
	} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != clean {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOnlyAFenceAroundEverythingIsTakenOff(t *testing.T) {
	t.Parallel()
	for saved, want := range map[string]string{
		"\n```yaml\r\na: 1\r\n```\r\n\r\n": "\n\na: 1\n",
		"~~~\na: 1\n~~~":                   "\na: 1\n",
		"a: |\n  ```\n  b\n  ```\n":        "a: |\n  ```\n  b\n  ```\n",
		"```\nnever closed":                "```\nnever closed",
	} {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestOtherEncodingsAreRefusedByFileAndLine(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "f")
	for saved, want := range map[string]string{
		"a\r\ngr\xf6\xdfe":              ":2: byte 0xf6 is not UTF-8",
		"\xff\xfea\x00\n\x00b":          ":2: the UTF-16 text is damaged",
		"\xff\xfe\x3d\xd8a\x00":         ":1: the UTF-16 text is damaged",
		"\xff\xfe\x00\x00a\x00\x00\x00": ":1: byte 0x00",
		"a\x00:\x00":                    ":1: byte 0x00 is not UTF-8 text: save the file as UTF-8",
	} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path); err == nil || !strings.HasPrefix(err.Error(), path+want) {
			t.Errorf("%q: got %v, want %s", saved, err, want)
		}
	}
}

func TestJSONLosesCommentsAndTrailingCommasOnly(t *testing.T) {
	t.Parallel()
	got, err := JSON([]byte("// \"top\n{\u00a0\"u\": \"http://a/*b*/\\\",]\u00a0\", /* x\n, */ \"n\": [9007199254740995, 1.10, // c\n],\n} // end"))
	var compact bytes.Buffer
	if err != nil || json.Compact(&compact, got) != nil || bytes.Count(got, []byte("\n")) != 4 ||
		compact.String() != "{\"u\":\"http://a/*b*/\\\",]\u00a0\",\"n\":[9007199254740995,1.10]}" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBrokenJSONNamesItsLineAndCause(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":         "line 3: not valid JSON",
		"{\n\"a\": [1,\n\n":              "line 2: not valid JSON: unexpected end",
		"{\n“a”: 1}":                     "line 2: not valid JSON: found the quote “",
		"{\"p\": \"C:\\Users\\\"}":       `write a backslash as \\`,
		"{}\n/* open":                    "line 2: a comment starts here",
		"// c\n{\"p\": \"C:\\Users\"}":   `line 2: not valid JSON: invalid character 'U'`,
		"{\"a\": \"open,\n\"b\": 1}":     `line 1: not valid JSON: invalid character '\n' in string`,
		"{\"a\": 1,\n\"b\": \"open}\n\n": "line 2: not valid JSON",
		"[1,\nTrue]":                     "line 2: not valid JSON: invalid character 'T'",
		"{}\n{}":                         "line 2: not valid JSON",
		"[,]":                            "line 1: not valid JSON",
		"[1,,]":                          "line 1: not valid JSON",
		"// nothing":                     "there is no JSON value",
	} {
		if _, err := JSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestJSONThatIsNestedWithoutEndIsAnError(t *testing.T) {
	t.Parallel()
	for _, depth := range []int{20_000, 3_000_000} {
		_, err := JSON([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)))
		if err == nil || !strings.Contains(err.Error(), "max depth") {
			t.Errorf("%d deep: %v", depth, err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1,], /**/}`, "```\n{}\n```", "\xff\xfe1\x00", `"//\\"`, "\"\\", "/*/"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := JSON(data)
		if err == nil && (!json.Valid(got) || !utf8.Valid(got)) {
			t.Errorf("%q gave %q", data, got)
		}
		if json.Valid(data) && utf8.Valid(data) && (err != nil || !bytes.Equal(compact(got), compact(data))) {
			t.Errorf("the valid %q became %q, %v", data, got, err)
		}
	})
}

func compact(data []byte) []byte {
	var out bytes.Buffer
	_ = json.Compact(&out, data)
	return out.Bytes()
}

package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// JSON decodes a file's bytes and gives standard JSON. Comments, trailing commas and unusual spaces between values are
// blanked, and nothing else changes: numbers keep their digits, and strings their content. Its error is an *Error.
func JSON(data []byte) ([]byte, error) {
	text, err := Decode(data)
	if err != nil {
		return nil, err
	}
	if text, err = Standardize(text); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, &Error{Line: 1, Cause: "there is no JSON value"}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, describe(text, syntax)
	}
	return text, nil
}

// Standardize is the blanking that JSON does, on decoded text that may hold any number of values.
func Standardize(text []byte) ([]byte, error) {
	out := bytes.Clone(text)
	comma := -1   // of a comma that follows a value, with nothing after it yet
	var last byte // the latest character that is not space or comment
	for i := 0; i < len(out); {
		skip, err := ignorable(out, i)
		if err != nil {
			return nil, err
		}
		if skip > 0 {
			blank(out[i : i+skip])
			i += skip
			continue
		}
		c := out[i]
		if comma >= 0 && (c == '}' || c == ']') {
			out[comma] = ' '
		}
		comma = -1
		if c == ',' && last != '[' && last != '{' && last != ',' {
			comma = i
		}
		last = c
		if i++; c == '"' {
			i = stringEnd(out, i)
		}
	}
	return out, nil
}

// ignorable is the length of the comment or space at the offset.
func ignorable(text []byte, offset int) (int, error) {
	rest := text[offset:]
	switch r, size := utf8.DecodeRune(rest); {
	case unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff':
		return size, nil
	case bytes.HasPrefix(rest, []byte("//")):
		line, _, _ := bytes.Cut(rest, []byte("\n"))
		return len(line), nil
	case bytes.HasPrefix(rest, []byte("/*")):
		inside, _, closed := bytes.Cut(rest[2:], []byte("*/"))
		if !closed {
			return 0, errorAt(text, offset, "a comment starts here and never ends")
		}
		return len(inside) + len("/**/"), nil
	default:
		return 0, nil
	}
}

func stringEnd(text []byte, i int) int {
	for ; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"', '\n':
			return i + 1
		}
	}
	return len(text)
}

func blank(text []byte) {
	for i, c := range text {
		if c != '\n' {
			text[i] = ' '
		}
	}
}

func describe(text []byte, syntax *json.SyntaxError) *Error {
	offset := min(max(int(syntax.Offset)-1, 0), len(bytes.TrimRight(text, " \n"))-1)
	cause := syntax.Error()
	switch r, _ := utf8.DecodeRune(text[offset:]); {
	case r == '“' || r == '”' || r == '‘' || r == '’' || r == '\'':
		cause = fmt.Sprintf("found the quote %c, where JSON takes only \"", r)
	case r >= utf8.RuneSelf && r != utf8.RuneError:
		cause = fmt.Sprintf("unexpected character %q", r)
	case bytes.Contains([]byte(cause), []byte("escape")):
		cause += `: write a backslash as \\`
	}
	return errorAt(text, offset, "not valid JSON: "+cause)
}

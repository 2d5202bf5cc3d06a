package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// JSON decodes a file's bytes and gives standard JSON. Comments, trailing commas and unusual spaces between values are
// blanked, and nothing else changes: numbers keep their digits, and strings their content. Its error is an *Error.
func JSON(data []byte) ([]byte, error) {
	text, err := Decode(data)
	if err != nil {
		return nil, err
	}
	return Standardize(text)
}

// maxBrackets bounds the depth that hujson can reach. It has no limit of its own, and would overflow the stack.
const maxBrackets = 200_000

// Standardize replaces comments, trailing commas and unusual spaces with plain spaces, in decoded text that holds one
// JSON value.
func Standardize(text []byte) ([]byte, error) {
	if json.Valid(text) {
		return text, nil
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxBrackets {
		source := append(blankOddSpaces(text), '\n') // hujson wants a line end after a last comment
		value, err := hujson.Parse(source)
		if err != nil {
			return nil, describe(source, value, err)
		}
		value.Standardize()
		text = bytes.TrimSuffix(value.Pack(), []byte("\n"))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, errorAt(text, max(int(syntax.Offset)-1, 0), "not valid JSON: "+syntax.Error())
	}
	return text, nil
}

// oddSpace matches the spaces that come with text pasted from a web page. It matches strings and comments too, so that
// what is inside them is passed over.
var oddSpace = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|//.*|/\*(?s:.*?)\*/|[\p{Z}\v\f\x{85}\x{200b}\x{feff}]`)

func blankOddSpaces(text []byte) []byte {
	return oddSpace.ReplaceAllFunc(text, func(found []byte) []byte {
		if found[0] == '"' || found[0] == '/' {
			return found
		}
		return []byte(" ")
	})
}

// describe rewrites an error from hujson so that a person can act on it. The partial value is what had been parsed
// before the error.
func describe(text []byte, partial hujson.Value, err error) *Error {
	var line, column int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); scanErr != nil {
		return &Error{Line: 1, Cause: "not valid JSON: " + err.Error()}
	}
	rest := bytes.SplitAfterN(text, []byte("\n"), line)[line-1][column-1:]
	cause := errors.Unwrap(err).Error()
	switch r, _ := utf8.DecodeRune(rest); {
	case errors.Is(err, io.ErrUnexpectedEOF) && bytes.HasPrefix(rest, []byte("/*")):
		return &Error{Line: line, Cause: "a comment starts here and never ends"}
	case errors.Is(err, io.ErrUnexpectedEOF) && partial.Value == nil && partial.StartOffset == len(text):
		return &Error{Line: 1, Cause: "there is no JSON value"}
	case errors.Is(err, io.ErrUnexpectedEOF) && strings.HasPrefix(cause, "parsing string"):
		return errorAt(text, bytes.LastIndexByte(text, '"'), `not valid JSON: a string never ends: close it, and write a backslash as \\`)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errorAt(text, len(bytes.TrimRight(text, " \t\n")), "not valid JSON: unexpected end of JSON input")
	case strings.ContainsRune("“”‘’'", r):
		cause = fmt.Sprintf("found the quote %c, where JSON takes only \"", r)
	case r >= utf8.RuneSelf:
		cause = fmt.Sprintf("unexpected character %q", r)
	case strings.HasPrefix(cause, "invalid literal"):
		// hujson quotes the whole literal, which may be a secret, and does not say what is wrong with it.
		cause = fmt.Sprint(json.Unmarshal(rest, new(json.RawMessage)))
		if strings.Contains(cause, "escape") {
			cause += `: write a backslash as \\`
		}
	}
	return &Error{Line: line, Cause: "not valid JSON: " + cause}
}

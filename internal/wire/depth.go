package wire

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// maxAnswerDepth is well below the decoders' own limit, so that a record or event that wraps an answer can still be read.
const maxAnswerDepth = 1000

// UnmarshalAnswer decodes what a worker sent, so that its raw values can be stored and passed on. Bytes that are not
// UTF-8 are replaced, since they would make every later event invalid JSON.
func UnmarshalAnswer(data []byte, value any) error {
	if TooDeep(data, maxAnswerDepth) {
		return fmt.Errorf("it is nested more than %d deep", maxAnswerDepth)
	}
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return Unmarshal(data, value)
}

// TooDeep reports whether JSON goes deeper than the limit.
func TooDeep(data []byte, limit int) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= limit {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(data) && depth <= limit; i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > limit
}

// Package text shows a file to a model as plain UTF-8 with LF line ends, and makes the model's changes in the
// file's own encoding and line ends.
package text

import (
	"bytes"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// sniffBytes is how much of a file decides whether it is text, as in git.
const sniffBytes = 8000

// format is how a text file is stored. Its zero value is UTF-8, and serves as well for any other encoding that
// extends ASCII: bytes that an edit does not touch are kept as they are.
type format struct {
	mark string
	// wide is set for UTF-16.
	wide encoding.Encoding
}

var marked = []format{
	{mark: "\xef\xbb\xbf"},
	{mark: "\xff\xfe", wide: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{mark: "\xfe\xff", wide: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// sniff tells the format from the start of a file and its size, and reports false for a binary file.
func sniff(head []byte, size int64) (format, bool) {
	head = head[:min(len(head), sniffBytes)]
	var found format
	for _, candidate := range marked {
		if bytes.HasPrefix(head, []byte(candidate.mark)) {
			found = candidate
		}
	}
	if found.wide != nil {
		decoded, err := found.wide.NewDecoder().Bytes(head)
		return found, err == nil && size%2 == 0 && bytes.IndexByte(decoded, 0) < 0
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return found, false
	}
	if int64(len(head)) < size {
		head = WholeCharacters(head)
	}
	return found, utf8.Valid(head) || strings.HasPrefix(http.DetectContentType(head), "text/")
}

// WholeCharacters drops the start of a character that the end of data cuts through.
func WholeCharacters(data []byte) []byte {
	for start := len(data) - 1; start >= max(0, len(data)-utf8.UTFMax); start-- {
		if utf8.RuneStart(data[start]) {
			if !utf8.FullRune(data[start:]) {
				return data[:start]
			}
			break
		}
	}
	return data
}

// FromWholeCharacter drops the end of a character that the start of data cuts through.
func FromWholeCharacter(data []byte) []byte {
	for dropped := 1; dropped < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); dropped++ {
		data = data[1:]
	}
	return data
}

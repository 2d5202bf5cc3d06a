// Package textfile reads text as people save and paste it, so that it means what a clean file would. Every step keeps
// line numbers, for messages about the content.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error is a fault in the text.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Locate puts the file's name before an error, with the line if it has one.
func Locate(path string, err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, fault.Line, fault.Cause)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func errorAt(text []byte, offset int, cause string) *Error {
	return &Error{Line: 1 + bytes.Count(text[:offset], []byte("\n")), Cause: cause}
}

// Read reads a file and decodes it.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(data)
	if err != nil {
		return nil, Locate(path, err)
	}
	return text, nil
}

// Decode gives UTF-8 with LF line ends, and with no byte order mark or surrounding Markdown code fence. It takes UTF-8,
// and UTF-16 that has a byte order mark. It refuses anything else rather than guess which encoding is meant.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{Line: 1, Cause: err.Error()}
	}
	text = bytes.TrimLeft(text, "\ufeff")
	text = bytes.TrimSuffix(text, []byte{0x1a}) // the end mark that Windows' copy command adds
	text = lineEnd.ReplaceAll(text, []byte("\n"))
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return nil, errorAt(text, offset, fmt.Sprintf("byte 0x%02x is not UTF-8 text: save the file as UTF-8", text[offset]))
		}
		offset += size
	}
	// The text is valid although the bytes were not UTF-8, so they were UTF-16, whose decoder marks damage with U+FFFD.
	if offset := bytes.IndexRune(text, utf8.RuneError); offset >= 0 && !utf8.Valid(data) {
		return nil, errorAt(text, offset, "the UTF-16 text is damaged or cut off: save the file as UTF-8")
	}
	return unfence(text), nil
}

var (
	lineEnd      = regexp.MustCompile(`\r+\n|\r`)
	openingFence = regexp.MustCompile("^\\s*(```+|~~~+)[\\w \\t-]*\n")
)

// unfence removes a Markdown code fence around the whole text, and keeps the line numbers as they were.
func unfence(text []byte) []byte {
	opening := openingFence.FindSubmatch(text)
	if opening == nil {
		return text
	}
	body, closed := bytes.CutSuffix(bytes.TrimRight(text[len(opening[0]):], " \t\n"), opening[1])
	if !closed {
		return text
	}
	return append(bytes.Repeat([]byte("\n"), bytes.Count(opening[0], []byte("\n"))), body...)
}

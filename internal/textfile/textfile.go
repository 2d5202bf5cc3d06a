// Package textfile reads text as people save and paste it, so that it means what a clean file would. Every step keeps
// line numbers, for messages about the content.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"unicode/utf16"
	"unicode/utf8"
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

// Decode gives UTF-8 with LF line ends, and with no byte order mark or surrounding Markdown code fence. It takes UTF-8
// and UTF-16, and refuses other encodings rather than guess which is meant.
func Decode(data []byte) ([]byte, error) {
	text := data
	if order := utf16Order(data); order != nil {
		var err error
		if text, err = fromUTF16(data, order); err != nil {
			return nil, err
		}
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
	return unfence(text), nil
}

var (
	lineEnd      = regexp.MustCompile(`\r+\n|\r`)
	openingFence = regexp.MustCompile("^\\s*(```+|~~~+)[\\w \\t-]*\n")
)

// utf16Order goes by the byte order mark, or else by a first character that is ASCII. It is nil for other text.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	default:
		return nil
	}
}

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	text := make([]byte, 0, len(data)/2)
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				break
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))); r == utf8.RuneError {
				break
			}
			data = data[2:]
		}
		text = utf8.AppendRune(text, r)
	}
	if len(data) > 0 {
		return nil, errorAt(text, len(text), "the UTF-16 text is damaged or cut off: save the file as UTF-8")
	}
	return text, nil
}

// unfence empties the lines of a fence that holds the whole text.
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

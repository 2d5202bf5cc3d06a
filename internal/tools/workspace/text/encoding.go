// Package text shows a file to a model as plain UTF-8 with LF line ends, and makes the model's changes in the
// file's own encoding and line ends.
//
// It guesses no encoding. A file is in the one that its byte order mark declares, or else in the one that the caller
// names, or else in UTF-8.
package text

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is how text is stored. The zero value is UTF-8, for a caller that named none.
type Encoding struct {
	name string
	// codec is nil for UTF-8, which needs no conversion.
	codec encoding.Encoding
	// mark is the byte order mark that comes before the text, if any.
	mark string
}

const (
	nameUTF8 = "UTF-8"
	// nameUTF16 leaves the byte order to the mark.
	nameUTF16 = "UTF-16"
)

var (
	markedUTF8    = Encoding{nameUTF8, nil, "\xef\xbb\xbf"}
	markedUTF16LE = Encoding{"UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\xff\xfe"}
	markedUTF16BE = Encoding{"UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\xfe\xff"}
)

// aliases map common names that the IANA registry lacks to names that it has.
var aliases = strings.NewReplacer(
	"ascii", "us-ascii", "us-ascii", "us-ascii", "utf8", "utf-8", "utf16", "utf-16", "latin-", "latin", "cp125", "windows-125",
	"sjis", "shift_jis", "shift-jis", "shift_jis", "cp932", "shift_jis", "windows-31j", "shift_jis", "cp949", "euc-kr",
)

// Lookup finds an encoding by its IANA name. The labels of the web will not do: there, latin1 and ascii both mean
// windows-1252, which would let in bytes that the file's other readers do not expect.
func Lookup(name string) (_ Encoding, found bool) {
	if name == "" {
		return Encoding{}, true
	}
	codec, err := ianaindex.IANA.Encoding(aliases.Replace(strings.ToLower(name)))
	if err != nil || codec == nil || codec == encoding.Replacement {
		return Encoding{}, false
	}
	if name, err = ianaindex.MIME.Name(codec); name == nameUTF8 {
		codec = nil
	}
	return Encoding{name: name, codec: codec}, err == nil
}

func (e Encoding) String() string { return cmp.Or(e.name, nameUTF8) }

// IsUTF8 reports whether the encoding is UTF-8, with a mark or without.
func (e Encoding) IsUTF8() bool { return e.codec == nil }

// stateful reports whether the meaning of a byte depends on shift sequences before it.
func (e Encoding) stateful() bool {
	return e.codec == japanese.ISO2022JP || e.codec == simplifiedchinese.HZGB2312
}

// allows reports whether a file in the other encoding is what a caller who named this one asked for.
func (e Encoding) allows(other Encoding) bool {
	return e.name == "" || e.name == other.name || e.name == nameUTF16 && strings.HasPrefix(other.name, nameUTF16)
}

// forNewFile gives UTF-16 the byte order and mark that Windows does.
func (e Encoding) forNewFile() Encoding {
	if e.name == nameUTF16 {
		return markedUTF16LE
	}
	return e
}

// EncodingError says that a file cannot be read or changed exactly in its encoding, and how to go on.
type EncodingError struct{ reason string }

func (e *EncodingError) Error() string { return e.reason }

func encodingErrorf(format string, args ...any) error {
	return &EncodingError{fmt.Sprintf(format, args...)}
}

// invalidAt is the error for a line with bytes that the encoding does not define.
func (e Encoding) invalidAt(line int) error {
	if e.mark != "" {
		return encodingErrorf("is not %s throughout, as its byte order mark says it is: line %d has other bytes. Look at it with run_command", e, line)
	}
	return encodingErrorf("is not %s: line %d has other bytes. Find out what it is in, and set encoding to that, such as windows-1252 or shift_jis", e, line)
}

// sniffBytes is how much of a file decides whether it is text, as in git.
const sniffBytes = 8000

// encodingOf gives the encoding of a file that starts with head and has so many bytes, or ErrBinary.
func encodingOf(head []byte, size int64, named Encoding) (Encoding, error) {
	head = head[:min(len(head), sniffBytes)]
	found := named.forNewFile()
	for _, marked := range []Encoding{markedUTF8, markedUTF16LE, markedUTF16BE} {
		if bytes.HasPrefix(head, []byte(marked.mark)) {
			found = marked
		}
	}
	switch {
	case len(head) > 0 && !bytes.HasPrefix(head, []byte(found.mark)):
		return found, encodingErrorf("has no byte order mark: set encoding to utf-16le or utf-16be")
	case found.isBinary(head, size):
		return found, ErrBinary
	}
	return found, nil
}

func (e Encoding) isBinary(head []byte, size int64) bool {
	if !e.IsUTF8() {
		return strings.Contains(e.decode(head), "\x00") || e.mark != "" && size%2 != 0
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return true
	}
	if int64(len(head)) < size {
		head = WholeCharacters(head)
	}
	if utf8.Valid(head) {
		return false
	}
	// Some formats, such as PDF, have no NUL near their start, but have a signature.
	mediaType := http.DetectContentType(head)
	return !strings.HasPrefix(mediaType, "text/") && mediaType != "application/octet-stream"
}

// decode gives text that is valid UTF-8 exactly where the stored bytes are valid.
func (e Encoding) decode(stored []byte) string {
	if e.IsUTF8() {
		return string(stored)
	}
	text, _, _ := transform.Bytes(newDecoder(e.codec), stored) // decoders replace what is invalid, and do not fail
	return string(text)
}

// encode fails on a character that the encoding does not have.
func (e Encoding) encode(text string) ([]byte, error) {
	if e.IsUTF8() {
		return []byte(text), nil
	}
	stored, done, err := transform.Bytes(e.codec.NewEncoder(), []byte(text))
	if err != nil {
		r, _ := utf8.DecodeRuneInString(text[done:])
		return nil, encodingErrorf("cannot hold %#U in %s: use other characters, or convert the file by writing all of it with encoding utf-8", r, e)
	}
	return stored, nil
}

package text

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// The ways in which an edit fails.
var (
	ErrNoMatch  = errors.New("does not contain old_text")
	ErrTooLarge = errors.New("is too large to edit")
)

// AmbiguousError says that an edit of one place matches several.
type AmbiguousError struct{ Matches int }

func (e *AmbiguousError) Error() string { return fmt.Sprintf("contains old_text %d times", e.Matches) }

// MaxDocument is the size in bytes of the largest file that can be edited.
const MaxDocument = 16 << 20

// Document is a whole text file. The zero value is an empty one.
type Document struct {
	format format
	// body has the file's own line ends.
	body string
}

// Decode reads a file's bytes. It fails with ErrBinary unless Bytes would give the same ones back.
func Decode(data []byte) (Document, error) {
	format, isText := sniff(data, int64(len(data)))
	if !isText {
		return Document{}, ErrBinary
	}
	body := data[len(format.mark):]
	if format.wide == nil {
		return Document{format: format, body: string(body)}, nil
	}
	body, err := format.wide.NewDecoder().Bytes(body)
	document := Document{format: format, body: string(body)}
	if err != nil || !bytes.Equal(document.Bytes(), data) {
		return Document{}, ErrBinary
	}
	return document, nil
}

// Bytes is the document as it is stored.
func (d Document) Bytes() []byte {
	body := d.body
	if d.format.wide != nil {
		body, _ = d.format.wide.NewEncoder().String(body) // UTF-16 can hold every character
	}
	return []byte(d.format.mark + body)
}

// Plain is the document as a model sees it.
func (d Document) Plain() string { return withLF(d.body) }

// Rewrite replaces all of the text.
func (d Document) Rewrite(content string) Document {
	if d.format.mark != "" {
		content = strings.TrimPrefix(content, "\ufeff")
	}
	return Document{format: d.format, body: d.withOwnLineEnds(content)}
}

// Edited is the outcome of an edit.
type Edited struct {
	Document
	Replacements int
	// Touched is the plain text of the lines that held a match, as they were.
	Touched string
}

// Edit replaces the one place, or all the places, where the plain text has oldText, which must not be empty.
func (d Document) Edit(oldText, newText string, all bool) (Edited, error) {
	plain, oldText, newText := d.Plain(), withLF(oldText), d.withOwnLineEnds(newText)
	matches := strings.Count(plain, oldText)
	switch {
	case matches == 0:
		return Edited{}, ErrNoMatch
	case !all && strings.Index(plain, oldText) != strings.LastIndex(plain, oldText):
		return Edited{}, &AmbiguousError{Matches: max(matches, 2)} // Count passes over a match that overlaps another
	case int64(len(d.body))+int64(matches)*int64(len(newText)-len(oldText)) > MaxDocument:
		return Edited{}, ErrTooLarge
	}

	var body, touched strings.Builder
	rest := d.body
	done, noted := 0, 0 // how much of plain has gone into body, and has been considered for touched
	for range matches {
		start := done + strings.Index(plain[done:], oldText)
		kept := storedLength(rest, start-done)
		body.WriteString(rest[:kept])
		body.WriteString(newText)
		rest = rest[kept+storedLength(rest[kept:], len(oldText)):]
		if done = start + len(oldText); done > noted {
			from := noted + strings.LastIndexByte(plain[noted:max(noted, start)], '\n') + 1
			noted = endOfLine(plain, done-1)
			touched.WriteString(plain[from:noted])
		}
	}
	body.WriteString(rest)
	return Edited{Document{format: d.format, body: body.String()}, matches, touched.String()}, nil
}

// storedLength is the number of bytes at the start of body that make up so many bytes of plain text.
func storedLength(body string, plainLength int) int {
	length := 0
	for range plainLength {
		if strings.HasPrefix(body[length:], "\r\n") {
			length++
		}
		length++
	}
	return length
}

func endOfLine(plain string, at int) int {
	if end := strings.IndexByte(plain[at:], '\n'); end >= 0 {
		return at + end + 1
	}
	return len(plain)
}

// withOwnLineEnds gives text CRLF if most of the document's lines have it, and otherwise leaves it as written.
func (d Document) withOwnLineEnds(text string) string {
	if 2*strings.Count(d.body, "\r\n") <= strings.Count(d.body, "\n") {
		return text
	}
	return strings.ReplaceAll(withLF(text), "\n", "\r\n")
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

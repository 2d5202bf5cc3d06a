package fetch

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolbus/toolbus/internal/tools/workspace/text"
)

// MediaType is the content type without its parameters.
func (p Page) MediaType() string {
	mediaType, _, _ := strings.Cut(p.ContentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// Text returns the body in UTF-8, with HTML reduced to what a reader sees. It reports false for a binary body.
func (p Page) Text() (string, bool) {
	// Decoders replace the bytes that they cannot read, and do not fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(p.declaredEncoding().NewDecoder()), p.Body)
	if p.Truncated {
		decoded = text.WholeCharacters(decoded)
	}
	if !p.hasTextType() && (bytes.IndexByte(decoded, 0) >= 0 || !utf8.Valid(decoded)) {
		return "", false
	}
	content := strings.ToValidUTF8(string(decoded), "\ufffd")
	if p.isHTML() {
		content = htmlText(content, p.URL)
	}
	return content, true
}

// declaredEncoding returns the charset that the Content-Type header or an HTML meta element names. A page that names
// none is taken to be UTF-8, and so needs no conversion.
func (p Page) declaredEncoding() encoding.Encoding {
	var markup []byte
	if p.isHTML() {
		markup = p.Body
	}
	// The library returns this very value only as its default, which would garble most of today's pages.
	if declared, _, _ := charset.DetermineEncoding(markup, p.ContentType); declared != charmap.Windows1252 {
		return declared
	}
	return encoding.Nop
}

func (p Page) isHTML() bool {
	return p.MediaType() == "text/html" || p.MediaType() == "application/xhtml+xml"
}

func (p Page) hasTextType() bool {
	mediaType := p.MediaType()
	return strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "xml") || strings.HasSuffix(mediaType, "json")
}

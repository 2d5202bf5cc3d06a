package fetch

import (
	"bytes"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

// MediaType is the content type without its parameters.
func (p Page) MediaType() string {
	mediaType, _, _ := strings.Cut(p.ContentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// Text is the body in UTF-8, with HTML reduced to what a reader sees. It reports false for a binary body.
func (p Page) Text() (string, bool) {
	body := p.Body
	encoding, _, certain := charset.DetermineEncoding(body, p.ContentType)
	// The guess looks only at the start, and takes a start in plain ASCII for Windows-1252.
	if certain || !p.isUTF8() {
		if !certain && !p.declaresText() {
			return "", false
		}
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	if bytes.IndexByte(body, 0) >= 0 && !p.declaresText() {
		return "", false
	}
	text := strings.ToValidUTF8(strings.TrimPrefix(string(body), "\ufeff"), "\ufffd")
	if mediaType := p.MediaType(); mediaType == "text/html" || mediaType == "application/xhtml+xml" {
		text = htmlText(text, p.URL)
	}
	return text, true
}

// isUTF8 allows for a character that the size limit cut.
func (p Page) isUTF8() bool {
	for cut := range utf8.UTFMax {
		if utf8.Valid(p.Body[:max(0, len(p.Body)-cut)]) {
			return true
		}
		if !p.Truncated {
			break
		}
	}
	return false
}

func (p Page) declaresText() bool {
	mediaType, _, _ := mime.ParseMediaType(p.ContentType)
	return strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "xml") || strings.HasSuffix(mediaType, "json")
}

package text

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

const (
	replacement = "\ufffd"
	// invalidMark is as long as replacement, and is never valid UTF-8.
	invalidMark = "\xff\xff\xff"
)

// decoder keeps invalid input visible. The library turns it into U+FFFD, which would pass for text, so decoder puts
// invalidMark there instead. Whatever the encoding, utf8.Valid then tells whether a piece of the file was valid.
type decoder struct {
	transform.Transformer
	// storedReplacement is a real U+FFFD, in the encodings that have one. None of those is stateful.
	storedReplacement []byte
}

func newDecoder(codec encoding.Encoding) decoder {
	stored, _ := codec.NewEncoder().Bytes([]byte(replacement)) // nil if there is none
	return decoder{Transformer: codec.NewDecoder(), storedReplacement: stored}
}

func (d decoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	for text := dst[:nDst]; ; {
		at := bytes.Index(text, []byte(replacement))
		if at < 0 {
			return nDst, nSrc, err
		}
		end, isReal := at+len(replacement), false
		if d.storedReplacement != nil {
			// Decoding again into a buffer of exactly this size shows how many source bytes produced the text.
			_, before, _ := d.Transformer.Transform(text[:at], src, atEOF)
			_, size, _ := d.Transformer.Transform(text[at:end], src[before:], atEOF)
			isReal, src = bytes.Equal(src[before:before+size], d.storedReplacement), src[before+size:]
		}
		if !isReal {
			copy(text[at:], invalidMark)
		}
		text = text[end:]
	}
}

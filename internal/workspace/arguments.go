package workspace

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode"
	"unicode/utf16"

	"github.com/toolbus/toolbus/internal/workspace/text"
)

func lookupEncoding(name string) (text.Encoding, error) {
	encoding, found := text.Lookup(name)
	if !found {
		return encoding, invalid("encoding %q is not known: give an IANA name, such as utf-8, utf-16le, iso-8859-1, windows-1252, shift_jis, gb18030 or euc-kr", name)
	}
	return encoding, nil
}

// checkSurrogates refuses half of a surrogate pair, such as \ud800, in a call's arguments. JSON allows it, but it is
// no character, and decoding has put U+FFFD in its place: the call would write, or name, something that was not sent.
func checkSurrogates(arguments json.RawMessage) error {
	for rest := []byte(arguments); ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			return nil
		}
		rest = rest[at:]
		switch unit := escapedUnit(rest); {
		case !utf16.IsSurrogate(unit):
			rest = rest[min(len(rest), len(`\\`)):]
		case utf16.DecodeRune(unit, escapedUnit(rest[escapeLength:])) != unicode.ReplacementChar:
			rest = rest[2*escapeLength:]
		default:
			return invalid("the arguments have %s, which is half of a surrogate pair and no character: send the whole character", rest[:escapeLength])
		}
	}
}

const escapeLength = len(`\u0000`)

// escapedUnit is the value of the \u escape that data starts with, or 0 if it starts with none.
func escapedUnit(data []byte) rune {
	if len(data) < escapeLength || !bytes.HasPrefix(data, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(data[len(`\u`):escapeLength]), 16, 16)
	return rune(unit)
}

package arguments

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf16"
)

// checkSurrogates refuses half of a surrogate pair, such as \ud800. JSON allows it, but it is no character. Some decoders
// put U+FFFD in its place and others keep it, so policy and tool could each see something that was not sent.
func checkSurrogates(arguments []byte) error {
	for rest := arguments; ; {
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
			return fmt.Errorf("the arguments have %s, which is half of a surrogate pair and no character: send the whole character", rest[:escapeLength])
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

package workspace

import (
	"github.com/toolbus/toolbus/internal/tools/workspace/text"
)

func lookupEncoding(name string) (text.Encoding, error) {
	encoding, found := text.Lookup(name)
	if !found {
		return encoding, invalid("encoding %q is not known: give an IANA name, such as utf-8, utf-16le, iso-8859-1, windows-1252, shift_jis, gb18030 or euc-kr", name)
	}
	return encoding, nil
}

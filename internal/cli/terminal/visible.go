// Package terminal writes to people's terminals. Text from a model, a tool or a file is never trusted there: it could
// move the cursor, reorder a line or hide part of itself, so whatever would not show is written as an escape.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Visible makes text one line in which every character shows. The escapes are JSON's, so JSON text keeps its meaning.
func Visible(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return hidden(r) || r == utf8.RuneError }) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			out.WriteString(`\ufffd`)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		case hidden(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

// VisibleLines is Visible for text whose line ends and tabs are layout.
func VisibleLines(text string) []string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Visible(cell)
		}
		lines[i] = strings.Join(cells, "    ")
	}
	return lines
}

func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Cut makes text visible, and shortens it to a number of columns, with an ellipsis.
func Cut(text string, limit int) string {
	if text = Visible(text); columns(text) <= limit {
		return text
	}
	head, _ := splitAt(text, limit-1)
	return head + "…"
}

// splitAt parts visible text after as many characters as fit in the columns, and at least one.
func splitAt(text string, limit int) (head, rest string) {
	used := 0
	for i, r := range text {
		if used += runeColumns(r); used > limit && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func columns(text string) (total int) {
	for _, r := range text {
		total += runeColumns(r)
	}
	return total
}

func runeColumns(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

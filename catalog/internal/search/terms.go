package search

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// gramLength is the length of the word fragments that are indexed beside stems. They match what a stemmer misses:
// run-together names, misspellings, related words and other languages.
const gramLength = 4

// words splits text at punctuation and inside identifiers, in lower case and without accents or English stop words. A
// word in mixed case comes whole as well as in parts. In scripts that use no spaces, characters and their pairs are
// words.
func words(text string) (found []string) {
	add := func(word []rune) {
		if lower := strings.ToLower(string(word)); !english.IsStopWord(lower) {
			found = append(found, lower)
		}
	}
	for token := range strings.FieldsFuncSeq(strings.Map(dropAccent, norm.NFKD.String(text)), isSeparator) {
		runes, start := []rune(token), 0
		for i := range runes {
			if i > 0 && unspaced(runes[i-1]) && unspaced(runes[i]) {
				add(runes[i-1 : i+1])
			}
			if i > 0 && startsWord(runes, i) {
				add(runes[start:i])
				start = i
			}
		}
		if add(runes[start:]); start > 0 && !strings.ContainsFunc(token, unspaced) {
			add(runes)
		}
	}
	return found
}

func dropAccent(r rune) rune {
	if 0x300 <= r && r <= 0x36f {
		return -1
	}
	return r
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
}

func unspaced(r rune) bool {
	return r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// startsWord finds the word boundaries in getUser, HTTPServer and base64, and none in PDFs.
func startsWord(runes []rune, i int) bool {
	before, r := runes[i-1], runes[i]
	switch {
	case unspaced(before) || unspaced(r) || unicode.IsDigit(before) != unicode.IsDigit(r):
		return true
	case unicode.IsUpper(before):
		return unicode.IsUpper(r) && i+2 < len(runes) && unicode.IsLower(runes[i+1])
	default:
		return unicode.IsUpper(r)
	}
}

func stem(word string) string {
	const longest = 40
	if len(word) > longest || utf8.RuneCountInString(word) != len(word) {
		return word
	}
	return english.Stem(word, true)
}

// grams are a word's fragments. Each starts with a tilde, so that it cannot be taken for a stem. The word is padded
// with spaces, so that its first and last fragments differ from inner ones.
func grams(word string) (found []string) {
	runes := []rune(" " + word + " ")
	for i := 0; i+gramLength <= len(runes); i++ {
		found = append(found, "~"+string(runes[i:i+gramLength]))
	}
	return found
}

package text

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func named(t *testing.T, name string) Encoding {
	t.Helper()
	encoding, found := Lookup(name)
	if !found {
		t.Fatalf("%s is not known", name)
	}
	return encoding
}

// sample has the stored forms of some characters, written out here so that the test does not rest on the encoder.
type sample struct {
	encoding, mark string
	// codes maps stored bytes to their character.
	codes map[string]string
	// invalid is not text, wherever it stands among the codes.
	invalid string
}

var samples = []sample{
	{"", "", map[string]string{"a": "a", "\n": "\n", "é": "é", "追": "追", "\ufffd": "\ufffd"}, "\xf1"},
	{"", "\xff\xfe", map[string]string{"a\x00": "a", "\n\x00": "\n", "\xfd\xff": "\ufffd", "\x3d\xd8\x42\xde": "🙂"}, "\x3d\xd8"},
	{"utf-16be", "", map[string]string{"\x00a": "a", "\x00\n": "\n", "\xff\xfd": "\ufffd", "\x0a\x0a": "\u0a0a"}, "\xde\x42"},
	{"windows-1252", "", map[string]string{"a": "a", "\n": "\n", "\x80": "€", "\xf1": "ñ"}, "\x81"},
	{"shift_jis", "", map[string]string{
		"a": "a", "\n": "\n", `\`: `\`, "\x95\x5c": "表", "\x83a": "ヂ", "\xee\xe0": "髙", "\xfb\xfc": "髙", "\x87\x90": "≒", "\x81\xe0": "≒",
	}, "\xff"},
	{"euc-jp", "", map[string]string{"a": "a", "\n": "\n", "\xc9\xbd": "表", "\xad\xf0": "≒", "\xa2\xe2": "≒", "\x8f\xb0\xa1": "丂"}, "\xff"},
	{"gb18030", "", map[string]string{"a": "a", "\n": "\n", "\x80": "€", "\xa2\xe3": "€", "\x84\x31\xa4\x37": "\ufffd", "\xb1\xed": "表"}, "\xff"},
	{"big5", "", map[string]string{"a": "a", "\n": "\n", "\xa4\x51": "十", "\xa2\xcc": "十", "\xb3\x5c": "許", `\`: `\`}, "\xff"},
}

// draw makes up to so many characters, and gives them both as stored and as text.
func (s sample) draw(random *rand.Rand, most int) (stored, text []string) {
	var codes []string
	for code := range s.codes {
		codes = append(codes, code)
	}
	slices.Sort(codes)
	for range 1 + random.IntN(most) {
		code := codes[random.IntN(len(codes))]
		stored, text = append(stored, code), append(text, s.codes[code])
	}
	return stored, text
}

func join(parts []string) string { return strings.Join(parts, "") }

func scanIn(t *testing.T, data []byte, encoding Encoding) (string, error) {
	var all []byte
	scanner := Scanner{MaxLine: MaxDocument, Encoding: encoding}
	err := scanner.Scan(t.Context(), bytes.NewReader(data), int64(len(data)), func(line Line) bool {
		all = append(all, line.Text...)
		return true
	})
	return string(all), err
}

func TestAnEditChangesNoByteOutsideWhatItReplacesOrRefuses(t *testing.T) {
	for _, s := range samples {
		random, encoding, made := rand.New(rand.NewPCG(1, 2)), named(t, s.encoding), 0
		const rounds = 2000
		for range rounds {
			stored, text := s.draw(random, 12)
			_, inserted := s.draw(random, 3)
			start := random.IntN(len(text))
			end := start + 1 + random.IntN(len(text)-start)
			data, newText := []byte(s.mark+join(stored)), join(inserted)

			document, err := Decode(data, encoding)
			if err != nil || document.Plain() != join(text) {
				t.Fatalf("%s: %q reads as %q, %v", encoding, data, document.Plain(), err)
			}
			edited, err := document.Edit(join(text[start:end]), newText, false)
			if err != nil {
				continue
			}
			made++
			rest, keptStart := strings.CutPrefix(string(edited.Bytes()), s.mark+join(stored[:start]))
			middle, keptEnd := strings.CutSuffix(rest, join(stored[end:]))
			if !keptStart || !keptEnd || document.encoding.decode([]byte(middle)) != newText {
				t.Fatalf("%s: %q with %q in place of characters %d to %d is %q", encoding, data, newText, start, end, edited.Bytes())
			}
		}
		if made < rounds/2 {
			t.Errorf("%s: only %d of %d edits were made", encoding, made, rounds)
		}
	}
}

func TestInvalidBytesAreFoundWhereverTheyStand(t *testing.T) {
	for _, s := range samples {
		random, encoding := rand.New(rand.NewPCG(3, 4)), named(t, s.encoding)
		for range 20 {
			stored, text := s.draw(random, 12_000) // longer than the decoder's buffers
			if got, err := scanIn(t, []byte(s.mark+join(stored)), encoding); err != nil || got != join(text) {
				t.Fatalf("%s: a valid file is misread, %v", encoding, err)
			}
			at := random.IntN(len(stored) + 1)
			data := []byte(s.mark + join(stored[:at]) + s.invalid + join(stored[at:]))
			_, scanErr := scanIn(t, data, encoding)
			_, err := Decode(data, encoding)
			for _, err := range []error{scanErr, err} {
				line := fmt.Sprintf("line %d ", 1+strings.Count(join(text[:at]), "\n"))
				if _, refused := errors.AsType[*EncodingError](err); !refused || !strings.Contains(err.Error(), line) {
					t.Fatalf("%s: got %v, want %s", encoding, err, line)
				}
			}
		}
	}
}

// In ISO-2022-JP, an edit may also add or remove the shift sequences at its two ends.
func TestAnEditInAStatefulEncodingShiftsOnlyWhereItMust(t *testing.T) {
	s := sample{codes: map[string]string{"a": "a", "\n": "\n", "I=": "表", "<(": "示", "DI": "追"}}
	shifted := func(codes []string) []byte {
		var stored string
		wide := false
		for _, code := range append(slices.Clone(codes), "") {
			if (len(code) == 2) != wide {
				wide = !wide
				stored += map[bool]string{true: "\x1b$B", false: "\x1b(B"}[wide]
			}
			stored += code
		}
		return []byte(stored)
	}
	random, encoding := rand.New(rand.NewPCG(5, 6)), named(t, "iso-2022-jp")
	for range 2000 {
		stored, text := s.draw(random, 12)
		insertedStored, inserted := s.draw(random, 3)
		start := random.IntN(len(text))
		end := start + 1 + random.IntN(len(text)-start)
		document, err := Decode(shifted(stored), encoding)
		if err != nil {
			t.Fatal(err)
		}
		edited, err := document.Edit(join(text[start:end]), join(inserted), false)
		if _, ambiguous := errors.AsType[*AmbiguousError](err); ambiguous {
			continue
		}
		if want := shifted(slices.Concat(stored[:start], insertedStored, stored[end:])); !bytes.Equal(edited.Bytes(), want) {
			t.Fatalf("got %q, %v; want %q", edited.Bytes(), err, want)
		}
	}
}

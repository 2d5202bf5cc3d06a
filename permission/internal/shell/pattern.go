package shell

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxPatternWords lets the places in a pattern be the bits of one number.
const maxPatternWords = 63

// Pattern matches simple commands word by word. An unquoted * stands alone for any number of words, and within a
// word for any characters.
type Pattern struct {
	words   []patternWord
	assigns int
	wild    bool
}

type patternWord struct {
	Word
	// pieces are the texts between the stars.
	pieces []string
}

func (w patternWord) anyWords() bool { return w.bare == "*" }

// ParsePattern reads a pattern, which is written as one simple command.
func ParsePattern(text string) (*Pattern, error) {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf("it cannot be parsed: %w", err)
	}
	r := reader{source: text}
	var part *Part
	if len(file.Stmts) == 1 && len(file.Stmts[0].Redirs) == 0 {
		switch cmd := file.Stmts[0].Cmd.(type) {
		case *syntax.CallExpr:
			part = r.call(cmd)
		case *syntax.DeclClause:
			part = r.declaration(cmd)
		case *syntax.TimeClause:
			part = &Part{Text: "time", Words: []Word{{Text: "time"}}}
		}
	}
	if part == nil || part.Text != strings.TrimSpace(text) || part.Doubt != "" || lexicalDoubt(text) != "" {
		return nil, errors.New("it must be one simple command, with no operator, redirection, variable or comment")
	}
	p := &Pattern{assigns: len(part.Assigns)}
	for _, word := range slices.Concat(part.Assigns, part.Words) {
		var pieces []string
		start := 0
		for i := range len(word.bare) {
			if word.bare[i] == '*' {
				pieces, start, p.wild = append(pieces, word.Text[start:i]), i+1, true
			}
		}
		p.words = append(p.words, patternWord{word, append(pieces, word.Text[start:])})
	}
	if len(p.words) > maxPatternWords {
		return nil, fmt.Errorf("it has more than %d words", maxPatternWords)
	}
	return p, nil
}

// Literal returns the pattern that covers just this command, if there is one.
func (p *Part) Literal() (string, bool) {
	if p.Action != Run || p.Doubt != "" || slices.ContainsFunc(slices.Concat(p.Assigns, p.Words), func(w Word) bool { return w.Open }) {
		return "", false
	}
	var texts []string
	for _, assign := range p.Assigns {
		name, value, _ := strings.Cut(assign.Text, "=")
		texts = append(texts, name+"="+quote(value))
	}
	text := strings.TrimSpace(strings.Join(append(texts, spell(p.Words)), " "))
	pattern, err := ParsePattern(text)
	return text, err == nil && pattern.Covers(p)
}

// Covers reports whether the part is surely within the pattern, as a rule that allows needs.
// A pattern covers what a wrapper runs only if it spells that out: "sudo *" does not cover the rm of "sudo rm x".
func (p *Pattern) Covers(part *Part) bool {
	if part.Doubt != "" {
		return false
	}
	if part.Action == Run && p.run(slices.Concat(part.Assigns, part.Words), strict) {
		return true
	}
	if part.Outer == nil || !p.Covers(part.Outer) {
		return false
	}
	return !p.wild || len(part.Words) > 0 && slices.ContainsFunc(p.words[1:], func(w patternWord) bool {
		return len(w.pieces) == 1 && w.Text == part.Words[0].Text
	})
}

// Catches reports whether the pattern surely names the command, whatever its program's folder and its variables.
func (p *Pattern) Catches(part *Part) bool { return p.catches(part, plain) }

// MayCatch reports whether the command may be the one meant: once its open words are filled in, with options in
// between, or on a system that ignores case.
func (p *Pattern) MayCatch(part *Part) bool { return p.catches(part, loose) }

func (p *Pattern) catches(part *Part, how matching) bool {
	if part.Action != Run {
		return false
	}
	return p.run(part.Words, how) || len(part.Assigns) > 0 && p.run(slices.Concat(part.Assigns, part.Words), how)
}

type matching int

const (
	strict matching = iota
	plain
	loose
)

// run follows every way through the pattern at once. Bit i is set when the first i pattern words are matched.
func (p *Pattern) run(words []Word, how matching) bool {
	reached, skipping := p.skipStars(1), uint64(0)
	for _, word := range words {
		if reached == 0 {
			return false
		}
		var next uint64
		for i, want := range p.words {
			place := uint64(1) << i
			switch {
			case reached&place == 0:
			case want.anyWords():
				next |= place
			default:
				if want.matches(word, how, i == p.assigns) {
					next |= place << 1
				}
				if how == loose && i > p.assigns && (strings.HasPrefix(want.Text, "-") || strings.HasPrefix(word.Text, "-")) {
					skipping |= place
				}
			}
		}
		if how == loose && word.Open {
			next = ^uint64(0) << bits.TrailingZeros64(reached)
		}
		reached = p.skipStars(next | skipping)
	}
	return reached&(1<<len(p.words)) != 0
}

func (p *Pattern) skipStars(reached uint64) uint64 {
	for i, want := range p.words {
		if want.anyWords() && reached&(1<<i) != 0 {
			reached |= 1 << (i + 1)
		}
	}
	return reached
}

func (w patternWord) matches(word Word, how matching, program bool) bool {
	if how == strict {
		if word.Open {
			return w.Open && word.Text == w.Text && word.bare == w.bare
		}
		// A star within "docs/*" must not let the word climb out.
		return glob(w.pieces, word.Text) && (len(w.pieces) == 1 || !slices.Contains(strings.Split(word.Text, "/"), ".."))
	}
	if glob(w.pieces, word.Text) {
		return true
	}
	if !program {
		return false
	}
	name := programName(word.Text)
	if len(w.pieces) > 1 {
		return glob(w.pieces, name)
	}
	return name == programName(w.Text) || how == loose && strings.EqualFold(name, programName(w.Text))
}

// glob reports whether text is the pieces with anything between them.
func glob(pieces []string, text string) bool {
	last := len(pieces) - 1
	if last == 0 {
		return text == pieces[0]
	}
	text, ok := strings.CutPrefix(text, pieces[0])
	for i := 1; ok && i < last; i++ {
		_, text, ok = strings.Cut(text, pieces[i])
	}
	return ok && strings.HasSuffix(text, pieces[last])
}

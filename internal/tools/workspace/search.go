package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/tools/workspace/text"
	"github.com/toolbus/toolbus/internal/tools/workspace/tree"
	"github.com/toolbus/toolbus/schemas"
)

const (
	maxMatches = 500
	// maxMatchText is how many bytes of a long line are shown, around its match.
	maxMatchText = 400
)

var searchTool = worker.Tool{
	Name: "search_files", DisplayName: "Search files",
	Description: "Find the lines of text files that match a regular expression.",
	Hints:       schemas.Hints{ReadOnly: new(true), OpenWorld: new(false)},
}

type searchIn struct {
	Pattern  string `json:"pattern" jsonschema:"a regular expression in RE2 syntax; start it with (?i) to ignore case"`
	Path     string `json:"path,omitempty" jsonschema:"the folder or file to search; the whole workspace by default"`
	Glob     filter `json:"glob,omitempty" jsonschema:"search only these files: *.go matches a name at any depth, cmd/**/*.go a path"`
	Encoding string `json:"encoding,omitempty" jsonschema:"only for files that are not UTF-8: their encoding, such as windows-1252, shift_jis or utf-16le"`
}

type searchOut struct {
	Matches []match  `json:"matches"`
	Skipped int      `json:"skipped,omitempty" jsonschema:"how many files policy held back"`
	Notes   []string `json:"notes,omitempty" jsonschema:"what was left out, and why"`
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (in searchIn) compile() (*regexp.Regexp, error) {
	if in.Pattern == "" {
		return nil, invalid("pattern is empty")
	}
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return nil, invalid("pattern: %s; put a backslash before a character that is meant literally", err)
	}
	return pattern, in.Glob.check("glob")
}

func (w *Workspace) planSearch(_ context.Context, _ *schemas.PlanRequest, in searchIn) (schemas.Plan, error) {
	if _, err := in.compile(); err != nil {
		return schemas.Plan{}, err
	}
	if _, err := lookupEncoding(in.Encoding); err != nil {
		return schemas.Plan{}, err
	}
	return w.planAccess(in.Path, walking)
}

func (w *Workspace) search(ctx context.Context, call *worker.Call, in searchIn) (searchOut, error) {
	pattern, err := in.compile()
	if err != nil {
		return searchOut{}, err
	}
	encoding, err := lookupEncoding(in.Encoding)
	if err != nil {
		return searchOut{}, err
	}
	s := searcher{pattern: pattern, scanner: text.Scanner{MaxLine: maxRead, Encoding: encoding}, matches: []match{}}
	left, err := w.walk(ctx, call, in.Path, in.Glob, func(entry tree.Entry) error { return s.visit(ctx, entry) })
	if err != nil {
		return searchOut{}, err
	}
	left.unreadable += s.unreadable
	out := searchOut{Matches: s.matches, Skipped: left.heldBack, Notes: left.notes()}
	if s.undecoded.count > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf(
			"Matches may be missing or garbled in files that are not %s: %s. Set encoding to search them.", encoding, s.undecoded))
	}
	if s.binary.count > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("Did not search files that are binary: %s.", s.binary))
	}
	if s.more {
		out.Notes = append(out.Notes, fmt.Sprintf("Stopped at %d matches: narrow pattern, path or glob for the rest.", maxMatches))
	}
	call.SetSummary(count(len(s.matches), "matching line"))
	return out, nil
}

type searcher struct {
	pattern    *regexp.Regexp
	scanner    text.Scanner
	matches    []match
	more       bool
	unreadable int
	// undecoded files have bytes that their encoding does not define. They are searched all the same.
	undecoded, binary fileNames
}

func (s *searcher) visit(ctx context.Context, entry tree.Entry) error {
	if !entry.Type.IsRegular() {
		return nil
	}
	whole, err := s.searchFile(ctx, entry)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, text.ErrBinary):
		s.binary.add(entry.Name)
	case isEncodingError(err):
		s.undecoded.add(entry.Name)
	case err != nil || !whole:
		s.unreadable++
	}
	if s.more {
		return fs.SkipAll
	}
	return nil
}

func (s *searcher) searchFile(ctx context.Context, entry tree.Entry) (whole bool, err error) {
	file, info, err := entry.Open()
	if err != nil {
		return false, err
	}
	defer file.Close()
	whole = true
	err = s.scanner.Scan(ctx, file, info.Size(), func(line text.Line) bool {
		whole = whole && !line.Clipped
		content := bytes.TrimSuffix(line.Text, []byte("\n"))
		if line.Invalid {
			content = bytes.ToValidUTF8(content, []byte("\ufffd"))
		}
		if at := s.pattern.FindIndex(content); at != nil {
			if s.more = len(s.matches) == maxMatches; !s.more {
				s.matches = append(s.matches, match{Path: entry.Name, Line: line.Number, Text: around(content, at[0])})
			}
		}
		return !s.more
	})
	return whole, err
}

func around(line []byte, at int) string {
	start := max(0, min(at-maxMatchText/4, len(line)-maxMatchText))
	end := min(len(line), start+maxMatchText)
	shown := string(text.WholeCharacters(text.FromWholeCharacter(line[start:end])))
	if start > 0 {
		shown = "…" + shown
	}
	if end < len(line) {
		shown += "…"
	}
	return shown
}

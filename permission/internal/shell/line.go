// Package shell reads a shell line without running it: which commands it runs, which files it redirects, and what
// cannot be known beforehand.
package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// These limit a line. A line beyond them is refused, since padding must not hide a command from a rule.
const (
	MaxBytes = 256 << 10
	MaxParts = 1000
	MaxWords = 50_000
	MaxDepth = 16
)

// Action is what a part of a line does.
type Action int

// A part runs a command, or reads or writes a file by redirection.
const (
	Run Action = iota
	Read
	Write
)

// Part is a simple command or a redirection.
type Part struct {
	Action Action
	// Text is the command as written, or the file's name.
	Text string
	// Assigns are the variables set in front of a command, and Words its program and arguments.
	Assigns, Words []Word
	// Doubt, if set, says why the part may do other than it seems to.
	Doubt string
	// Outer is the command, such as sudo or sh -c, that has this part in its arguments.
	Outer *Part
}

// Split lists the parts of a line. What cannot be parsed is a part with a doubt.
func Split(line string) ([]*Part, error) {
	if len(line) > MaxBytes {
		return nil, fmt.Errorf("the command has %d bytes, and at most %d can be checked", len(line), MaxBytes)
	}
	found := &findings{}
	reader{findings: found}.read(line)
	found.applyFolderChanges()
	if found.err != nil {
		return nil, found.err
	}
	return found.parts, nil
}

// findings are what a line and the lines within it hold.
type findings struct {
	parts []*Part
	// folderChanges are the folders that the line may change to. One that is not known is given as ".".
	folderChanges []string
	// words counts those of every part. Wrappers repeat theirs, so the length of the line does not bound it.
	words int
	err   error
}

func (f *findings) add(part *Part) {
	switch f.words += len(part.Words); {
	case len(f.parts) == MaxParts:
		f.err = fmt.Errorf("the command has more than %d parts, which is too many to check", MaxParts)
	case f.words > MaxWords:
		f.err = fmt.Errorf("the command comes to more than %d words, which is too many to check", MaxWords)
	default:
		f.parts = append(f.parts, part)
	}
}

// applyFolderChanges puts a doubt on each relative redirection of a line that changes folder, since a cd may fail,
// repeat or be skipped. It also adds the files that are likely meant, so that deny and ask rules can match them.
func (f *findings) applyFolderChanges() {
	if len(f.folderChanges) == 0 {
		return
	}
	for _, part := range slices.Clone(f.parts) {
		if part.Action == Run || path.IsAbs(part.Text) || f.err != nil {
			continue
		}
		part.Doubt = "the line changes folder"
		seen, reached := map[string]bool{path.Clean(part.Text): true}, "."
		for _, folder := range f.folderChanges {
			if reached = path.Join(reached, folder); path.IsAbs(folder) {
				reached = folder
			}
			for _, file := range []string{path.Join(folder, part.Text), path.Join(reached, part.Text)} {
				if !seen[file] {
					seen[file] = true
					f.add(&Part{Action: part.Action, Text: file, Doubt: part.Doubt, Outer: part.Outer})
				}
			}
		}
	}
}

// reader reads one line, which may be an argument of another.
type reader struct {
	*findings
	source string
	outer  *Part
	depth  int
}

func (r reader) read(source string) {
	r.source = source
	if doubt := lexicalDoubt(source); doubt != "" {
		r.unknown(source, doubt)
	}
	// A shell runs the statements before a syntax error, so they count.
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if stmt != nil && err == nil {
			syntax.Walk(stmt, r.visit)
		}
		if err != nil {
			r.unknown(source, "it cannot be parsed: "+err.Error())
			return
		}
	}
}

// lexicalDoubt finds text that shells and the parser may cut up differently.
func lexicalDoubt(source string) string {
	control := func(r rune) bool { return r < utf8.RuneSelf && unicode.IsControl(r) && r != '\n' && r != '\t' }
	if strings.ContainsFunc(source, control) {
		return "it holds a control character"
	}
	joined := strings.Count(source, "\\\n")
	if joined > 0 && (joined != strings.Count(source, " \\\n") || strings.Contains(source, "#") || strings.Contains(source, "<<")) {
		return "shells differ on how its lines are joined"
	}
	return ""
}

// unknown adds a part that may run anything.
func (r reader) unknown(text, doubt string) {
	r.add(&Part{Text: text, Words: []Word{{Dynamic: true}}, Doubt: doubt, Outer: r.outer})
}

func (r reader) text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.source))
	return r.source[min(int(node.Pos().Offset()), end):end]
}

func (r reader) visit(node syntax.Node) bool {
	if stmt, ok := node.(*syntax.Stmt); ok && r.err == nil {
		r.statement(stmt)
	}
	return r.err == nil
}

func (r reader) statement(stmt *syntax.Stmt) {
	switch cmd := stmt.Cmd.(type) {
	case nil, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.WhileClause:
	case *syntax.CallExpr:
		r.command(r.call(cmd), stmt.Redirs)
	case *syntax.DeclClause:
		r.command(r.declaration(cmd), nil)
	case *syntax.TimeClause:
		r.add(&Part{Text: "time", Words: []Word{{Text: "time"}}, Outer: r.outer})
	default:
		// Loops, functions, tests and arithmetic set variables or evaluate them. The commands in them are still visited.
		r.add(&Part{Text: r.text(cmd), Doubt: "what it does is known only when it runs", Outer: r.outer})
	}
	for _, redirect := range stmt.Redirs {
		r.redirection(stmt, redirect)
	}
}

func (r reader) call(call *syntax.CallExpr) *Part {
	part := &Part{Text: r.text(call), Outer: r.outer}
	for _, assign := range call.Assigns {
		part.Assigns = append(part.Assigns, r.assignment(assign, &part.Doubt))
	}
	for _, arg := range call.Args {
		part.Words = append(part.Words, r.word(arg, &part.Doubt))
	}
	return part
}

func (r reader) declaration(clause *syntax.DeclClause) *Part {
	part := &Part{Text: r.text(clause), Words: []Word{{Text: clause.Variant.Value}}, Outer: r.outer}
	for _, assign := range clause.Assigns {
		part.Assigns = append(part.Assigns, r.assignment(assign, &part.Doubt))
	}
	for _, assign := range clause.Args {
		part.Words = append(part.Words, r.assignment(assign, &part.Doubt))
	}
	return part
}

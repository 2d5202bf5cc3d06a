package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// docs is what the source says and reflection cannot: comments and constants.
type docs struct {
	// comments are keyed by "Type" and "Type.Field".
	comments map[string]string
	// constants are keyed by their type, in the order of the source.
	constants map[string][]constant
}

type constant struct{ value, comment string }

func readDocs(dir string) (docs, error) {
	d := docs{comments: map[string]string{}, constants: map[string][]constant{}}
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil || len(paths) == 0 {
		return d, fmt.Errorf("no Go files in %s: run this from the repository's root", dir)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return d, err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok {
				d.add(group)
			}
		}
	}
	return d, nil
}

func (d docs) add(group *ast.GenDecl) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			d.comments[spec.Name.Name] = oneLine(cmp.Or(spec.Doc, group.Doc))
			if structure, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, name := range field.Names {
						d.comments[spec.Name.Name+"."+name.Name] = oneLine(cmp.Or(field.Doc, field.Comment))
					}
				}
			}
		case *ast.ValueSpec:
			kind, typed := spec.Type.(*ast.Ident)
			if !typed || group.Tok != token.CONST || len(spec.Values) != 1 {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				value, _ := strconv.Unquote(literal.Value)
				d.constants[kind.Name] = append(d.constants[kind.Name], constant{value, oneLine(cmp.Or(spec.Comment, spec.Doc))})
			}
		}
	}
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

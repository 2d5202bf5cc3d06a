// Package repo checks the repository itself: the direction of its imports, and its docs.
package repo

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

const module = "github.com/toolbus/toolbus/"

// layers gives each part its height. A part may reach only itself and lower ones, however many steps that takes.
var layers = map[string]int{"schemas": 0, "bus": 1, "catalog": 2, "permission": 2, "executor": 3, "internal/daemon": 4, "cmd": 5}

func partOf(pkg string) string {
	if pkg == "internal/daemon/quota" {
		return ""
	}
	for part := range layers {
		if pkg == part || strings.HasPrefix(pkg, part+"/") {
			return part
		}
	}
	return ""
}

// files lists those with the suffix, relative to the root.
func files(t *testing.T, suffix string) (found []string) {
	root := testenv.Root(t)
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		relative := filepath.ToSlash(file[len(root)+1:])
		if entry.IsDir() && (entry.Name() == "node_modules" || entry.Name()[0] == '.' || relative == "dist" || relative == "bin") {
			return filepath.SkipDir
		}
		if strings.HasSuffix(file, suffix) {
			found = append(found, relative)
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found no %s files (%v)", suffix, err)
	}
	return found
}

// wrongImports takes what each package imports, with the module's path left off its own packages.
func wrongImports(imports map[string][]string) (wrong []string) {
	for pkg := range imports {
		from := partOf(pkg)
		reached := []string{pkg}
		for i := 0; from != "" && i < len(reached); i++ {
			for _, next := range imports[reached[i]] {
				if slices.Contains(reached, next) {
					continue
				}
				reached = append(reached, next)
				to := partOf(next)
				upward := to != "" && to != from && layers[to] >= layers[from]
				// Outside programs link these two, and must not get the NATS server with them.
				leaks := layers[from] <= layers["bus"] && strings.Contains(next, "/nats-server/") ||
					from == "schemas" && strings.HasPrefix(next, "internal/")
				if upward || leaks {
					wrong = append(wrong, pkg+" reaches "+next+" from "+reached[i])
				}
			}
		}
	}
	return wrong
}

func TestImportsPointOneWay(t *testing.T) {
	imports := map[string][]string{}
	for _, file := range files(t, ".go") {
		if strings.HasSuffix(file, "_test.go") || strings.Contains(file, "testdata/") {
			continue
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), testenv.Root(t, file), nil, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range parsed.Imports {
			imports[path.Dir(file)] = append(imports[path.Dir(file)], strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module))
		}
	}
	for _, wrong := range wrongImports(imports) {
		t.Error(wrong)
	}
}

func TestAWrongImportIsCaught(t *testing.T) {
	for _, imports := range []map[string][]string{
		{"schemas": {"bus"}},
		{"catalog/internal/search": {"permission"}},
		{"permission": {"internal/config"}, "internal/config": {"executor"}},
		{"schemas": {"internal/config/units"}},
		{"bus": {"github.com/nats-io/nats-server/v2/server"}},
	} {
		if len(wrongImports(imports)) != 1 {
			t.Errorf("%v gave %q", imports, wrongImports(imports))
		}
	}
}

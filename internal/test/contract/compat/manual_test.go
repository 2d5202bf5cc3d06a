package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

// manual is the text of some user docs.
type manual string

// readManual joins the README, the pages of docs and the Go examples that mention a topic. An empty topic takes all.
func readManual(t *testing.T, topic string) manual {
	// The first is for contributors, and the second also names what is gone.
	notForUsers := []string{"architecture.md", "changelog.md"}
	var all strings.Builder
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/*.go", "examples/*/*/*.go"} {
		paths, err := filepath.Glob(testenv.Root(t, filepath.FromSlash(pattern)))
		check(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			check(t, err)
			if !slices.Contains(notForUsers, filepath.Base(path)) && strings.Contains(string(text), topic) {
				all.Write(text)
			}
		}
	}
	return manual(all.String())
}

func (m manual) hasWord(word string) bool {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`).MatchString(string(m))
}

// hasMember reports whether a method or field of this name is selected, or set in a struct literal.
func (m manual) hasMember(name string) bool {
	return regexp.MustCompile(`\.` + name + `\b|\b` + name + `:`).MatchString(string(m))
}

package workspace

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolbus/toolbus/schemas"
)

// exceptions are the patterns that policy holds back from a walk. Like policy, they err on the side of holding
// back: they ignore case, and a bad pattern matches everything.
type exceptions []exception

type exception struct {
	pattern, lower string
	// literal is in every path that matches, in lower case. Looking for it first spares most of the matching, which
	// would otherwise cost more than the walk.
	literal string
	// prefix makes a name absolute, if the pattern is.
	prefix string
}

func newExceptions(permissions []schemas.Permission, root string) exceptions {
	var all exceptions
	for _, permission := range permissions {
		for _, pattern := range permission.Except {
			if !doublestar.ValidatePattern(pattern) {
				pattern = "**"
			}
			lower := strings.ToLower(pattern)
			next := exception{pattern: pattern, lower: lower, literal: longestLiteral(lower)}
			if path.IsAbs(pattern) {
				next.prefix, next.literal = strings.TrimSuffix(filepath.ToSlash(root), "/")+"/", ""
			}
			all = append(all, next)
		}
	}
	return all
}

// longestLiteral looks no further than the first bracket or escape.
func longestLiteral(pattern string) (longest string) {
	if end := strings.IndexAny(pattern, `[{\`); end >= 0 {
		pattern = pattern[:end]
	}
	for run := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == '*' || r == '?' || r == '/' }) {
		if len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}

func (all exceptions) match(name string) bool {
	lower := strings.ToLower(name)
	return slices.ContainsFunc(all, func(e exception) bool {
		return strings.Contains(lower, e.literal) &&
			(doublestar.MatchUnvalidated(e.pattern, e.prefix+name) || doublestar.MatchUnvalidated(e.lower, strings.ToLower(e.prefix)+lower))
	})
}

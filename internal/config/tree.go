package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const (
	// maxFaults is how many mistakes are reported at once.
	maxFaults = 10
	// maxVisits bounds the work of a file whose aliases multiply.
	maxVisits = 2_000_000
)

// A reader takes one file's tree apart, and collects its faults.
type reader struct {
	path   string
	faults []error
	visits int
}

type entry struct {
	key   *yaml.Node
	value *yaml.Node
}

func (r *reader) at(node *yaml.Node) Position { return Position{Path: r.path, Line: node.Line} }

func (r *reader) fail(node *yaml.Node, format string, args ...any) {
	r.failAt(r.at(node), format, args...)
}

func (r *reader) failAt(at Position, format string, args ...any) {
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, at.Errorf(format, args...))
	}
}

func (r *reader) err() error { return errors.Join(r.faults...) }

// resolve follows an alias. Past maxVisits it gives an empty value, which ends the reading.
func (r *reader) resolve(node *yaml.Node) *yaml.Node {
	if r.visits++; r.visits > maxVisits {
		r.fail(node, "the file is too large, once its aliases are written out")
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: node.Line}
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// entries returns a mapping's own entries in order, followed by those that it merges in with <<. Null counts as an
// empty mapping.
func (r *reader) entries(node *yaml.Node, name string) []entry { return r.merged(node, name, 0) }

func (r *reader) merged(node *yaml.Node, name string, depth int) []entry {
	if node = r.resolve(node); isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode || depth > maxDepth {
		r.fail(node, "%s must be keys with values, got %s", name, shape(node))
		return nil
	}
	var own, inherited []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := r.resolve(pair[0]), r.resolve(pair[1])
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.fail(key, "a key of %s must be text, got %s", name, shape(key))
		case key.ShortTag() == "!!merge":
			for _, other := range r.items(value) {
				inherited = append(inherited, r.merged(other, name, depth+1)...)
			}
		case repeated:
			r.fail(key, "%q is given twice in %s, first on line %d", key.Value, name, first)
		default:
			lines[key.Value] = key.Line
			own = append(own, entry{key, value})
		}
	}
	for _, candidate := range inherited {
		if _, taken := lines[candidate.key.Value]; !taken {
			lines[candidate.key.Value] = candidate.key.Line
			own = append(own, candidate)
		}
	}
	return own
}

// items returns the items of a list. Any other value counts as a list of one.
func (r *reader) items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// shape describes a value without quoting it, since it may be a secret.
func shape(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "keys with values"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "nothing"
	default:
		return "a single value"
	}
}

func hasKey(node *yaml.Node, keys ...string) bool {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if slices.Contains(keys, node.Content[i].Value) {
			return true
		}
	}
	return false
}

func (r *reader) unknownKey(key *yaml.Node, name string, known []string) {
	advice := "it takes " + strings.Join(known, ", ")
	if meant := nearest(key.Value, known); meant != "" {
		advice = fmt.Sprintf("did you mean %q?", meant)
	}
	r.fail(key, "unknown key %.60q in %s: %s", key.Value, name, advice)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "", "\u00a0", "")

// nearest is the known key that a typo was meant to be, if any is close.
func nearest(key string, known []string) string {
	key = plainKey(key)
	letters := func(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
	best, least := "", 3
	for _, candidate := range known {
		plain := plainKey(candidate)
		if len(key) > 2*len(plain) {
			continue
		}
		distance := levenshtein.ComputeDistance(key, plain)
		// Two edits can turn most short words into unrelated ones, so those count as a typo only if they swap letters.
		if distance == 2 && len(plain) <= 5 && !slices.Equal(letters(key), letters(plain)) {
			continue
		}
		if distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

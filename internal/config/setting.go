package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNamed keeps a notice short, since an editor's file may have hundreds of keys.
const maxNamed = 10

// A setting is another program's key, with its value. Programs disagree on what a key's value looks like, so a shape
// that is not expected is no mistake in the file.
type setting struct {
	at Position
	// name is the key as written, and key is its dotted path, such as "mcp.allowed".
	name, key string
	value     *yaml.Node
	loader    *loader
}

func (l *loader) setting(within string, e entry) setting {
	return setting{at: l.at(e.key), name: e.key.Value, key: within + e.key.Value, value: e.value, loader: l}
}

// plainKey is the same for each spelling of a key: disabledTools, disabled_tools and Disabled-Tools.
func plainKey(key string) string { return separators.Replace(strings.ToLower(key)) }

func (s setting) isMapping() bool { return s.value.Kind == yaml.MappingNode }

// fields returns the entries of a mapping, and nothing for any other value.
func (s setting) fields() (fields []setting) {
	if s.isMapping() {
		for _, e := range s.loader.entries(s.value, s.key) {
			fields = append(fields, s.loader.setting(s.key+".", e))
		}
	}
	return fields
}

func (s setting) items() (items []setting) {
	for _, item := range s.loader.items(s.value) {
		s.value = s.loader.resolve(item)
		items = append(items, s)
	}
	return items
}

// names reads a list of names, or one text with commas between them.
func (s setting) names() (names []string, ok bool) {
	for _, item := range s.items() {
		if item.value.Kind != yaml.ScalarNode || item.value.ShortTag() == "!!bool" {
			return nil, false
		}
		parts := []string{item.value.Value}
		if !strings.Contains(item.value.Value, "(") {
			parts = strings.Split(item.value.Value, ",")
		}
		for _, name := range parts {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, name)
			}
		}
	}
	return names, true
}

func (s setting) is(words ...string) bool {
	return s.value.Kind == yaml.ScalarNode && slices.Contains(words, strings.ToLower(strings.TrimSpace(s.value.Value)))
}

func (s setting) isOn() bool { return s.is("true", "yes", "on") }

// isOff reports whether the value is a word such as "false", is empty, or is a mapping with `enabled: false`.
func (s setting) isOff() bool {
	no := func(s setting) bool { return s.is("false", "no", "off", "none", "never", "0") }
	return isBlank(s.value) || no(s) || slices.ContainsFunc(s.fields(), func(f setting) bool { return f.name == "enabled" && no(f) })
}

// No list of programs is ever complete, so a key that is not known is judged by the words in it.
var (
	forbiddingKey = regexp.MustCompile(`sandbox|isolat|restrict|readonly|exclud|deny|denied|disallow|disable|block|blacklist|forbid|` +
		`filter|permission|approval|confirm`)
	permittingKey = regexp.MustCompile(`^(allow|includetags|whitelist|network|roots$)`)
	waivingKey    = regexp.MustCompile(`^(auto|skip|bypass|no)`)
)

// restricts reports whether the key seems to forbid something, or to permit less than everything.
func (s setting) restricts() bool {
	if permittingKey.MatchString(plainKey(s.name)) {
		names, _ := s.names()
		return !s.isOn() && !slices.Contains(names, "*")
	}
	return s.forbids()
}

func (s setting) forbids() bool {
	key := plainKey(s.name)
	return forbiddingKey.MatchString(key) && !waivingKey.MatchString(key) && !s.isOff()
}

func quoted(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxNamed)] {
		shown = append(shown, fmt.Sprintf("%.60q", name))
	}
	if more := len(names) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

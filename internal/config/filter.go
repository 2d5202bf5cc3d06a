package config

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/toolbus/toolbus/schemas"
)

// ToolFilter is the restriction that one config key puts on a server's tools.
type ToolFilter struct {
	// Key is the name of that key as the file spells it, for messages.
	Key string
	// Effect is allow to offer only the tools that match, deny to offer only the others, and ask to have a person asked.
	Effect schemas.Effect
	// Patterns are the server's own names for tools, in which * and ? are wildcards.
	Patterns []string
	// General says that the filter was written for all servers, so it is no mistake if this one has no matching tool.
	General bool
}

// Withholds returns the config key that keeps a tool from being offered, or "" if none does. It takes the server's own
// name for the tool.
func (s MCPServer) Withholds(remote string) string {
	for _, filter := range s.Filters {
		if filter.Effect == schemas.EffectAllow && !filter.matches(s, remote) || filter.Effect == schemas.EffectDeny && filter.matches(s, remote) {
			return filter.Key
		}
	}
	return ""
}

// CheckAsks fails if an ask filter matches a tool but the rule made from that filter does not. That happens when the
// tool's name had to be shortened, and the tool could then run without asking.
func (s MCPServer) CheckAsks(remote string) error {
	for _, filter := range s.Filters {
		caught := func(pattern string) bool {
			return doublestar.MatchUnvalidated(s.rulePattern(pattern), s.ToolName(remote))
		}
		if filter.Effect == schemas.EffectAsk && filter.matches(s, remote) && !slices.ContainsFunc(filter.Patterns, caught) {
			return fmt.Errorf("%s cannot ask for it under the name %s: write an ask rule for that name instead", filter.Key, s.ToolName(remote))
		}
	}
	return nil
}

// Unmatched has a notice for each name in a filter that matches none of the server's tools.
func (s MCPServer) Unmatched(remotes []string) (notices []string) {
	for _, filter := range s.Filters {
		for _, pattern := range filter.Patterns {
			one := ToolFilter{Effect: filter.Effect, Patterns: []string{pattern}}
			if !filter.General && !slices.ContainsFunc(remotes, func(remote string) bool { return one.matches(s, remote) }) {
				notices = append(notices, fmt.Sprintf("%s names %.100q, which the server does not offer", filter.Key, pattern))
			}
		}
	}
	return notices
}

// matches reports whether the filter covers a tool. Wildcards apply only to the server's own name for it, because on
// toolbus's name they could match every tool through the server's prefix. Other programs replace unusual characters
// with _, and that spelling counts only in filters that restrict.
func (f ToolFilter) matches(server MCPServer, remote string) bool {
	name, plain := server.ToolName(remote), remote
	if f.Effect != schemas.EffectAllow {
		plain = underscored(remote)
	}
	return slices.ContainsFunc(f.Patterns, func(pattern string) bool {
		return pattern == name || wildcardMatch(pattern, remote) || wildcardMatch(pattern, plain)
	})
}

var (
	oddCharacter = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	oddInPattern = regexp.MustCompile(`[^A-Za-z0-9_*?-]+`)
	// onlyWildcards leaves path.Match no special characters but * and ?, which then match a slash too.
	onlyWildcards = strings.NewReplacer(`\`, `\\`, `[`, `\[`, "/", "\x00")
)

func underscored(name string) string { return oddCharacter.ReplaceAllString(name, "_") }

// wildcardMatch does not tell ö from o with a combining mark, since they look the same and editors save either.
func wildcardMatch(pattern, text string) bool {
	pattern, text = norm.NFC.String(pattern), norm.NFC.String(text)
	matched, _ := path.Match(onlyWildcards.Replace(pattern), strings.ReplaceAll(text, "/", "\x00")) // no pattern is malformed
	return matched
}

// filter adds a filter. A name such as query(SELECT) counts as the whole tool, as it does in Gemini CLI's includeTools.
func (s *MCPServer) filter(filter ToolFilter) {
	if len(filter.Patterns) == 0 && filter.Effect != schemas.EffectAllow {
		return
	}
	filter.Patterns = slices.Clone(filter.Patterns)
	for i, pattern := range filter.Patterns {
		name, _, hasArguments := strings.Cut(pattern, "(")
		if filter.Patterns[i] = strings.TrimSpace(name); hasArguments && !filter.General {
			s.notice("%s applies to every call of %.100q: only a rule in policy can look at arguments", filter.Key, filter.Patterns[i])
		}
	}
	s.Filters = append(s.Filters, filter)
}

// applyFilters disables the servers whose filters allow no tool, and turns each ask filter into policy rules.
func (f *File) applyFilters() {
	for i := range f.MCPServers {
		server := &f.MCPServers[i]
		for _, filter := range server.Filters {
			if filter.Effect == schemas.EffectAllow && len(filter.Patterns) == 0 ||
				filter.Effect == schemas.EffectDeny && slices.Contains(filter.Patterns, "*") {
				f.leaveOut(server, server.At, filter.Key)
			}
		}
		for _, filter := range server.Filters {
			if filter.Effect == schemas.EffectAsk && !server.Disabled {
				f.addAskRules(*server, filter)
			}
		}
	}
}

func (f *File) leaveOut(server *MCPServer, at Position, key string) {
	if !server.Disabled {
		server.Disabled = true
		f.notice(at, "%s leaves out the server %.60q", key, server.Name)
	}
}

func (f *File) addAskRules(server MCPServer, filter ToolFilter) {
	for _, pattern := range filter.Patterns {
		rule := Rule{
			At: server.At, ID: fmt.Sprintf("%s:%s:%s", filter.Key, server.SourceID(), pattern),
			Effect: schemas.EffectAsk, Source: server.SourceID(), Tool: server.rulePattern(pattern),
		}
		if !slices.ContainsFunc(f.Policy.Rules, func(r Rule) bool { return r.ID == rule.ID && r.At == rule.At }) {
			f.Policy.Rules = append(f.Policy.Rules, rule)
		}
	}
}

// rulePattern converts a filter's pattern to a rule's tool pattern. It also matches the hash that ToolName appends to a
// name that it had to change.
func (s MCPServer) rulePattern(pattern string) string {
	if pattern == "*" {
		return pattern
	}
	plain := oddInPattern.ReplaceAllString(s.ToolPrefix()+pattern, "_")
	return fmt.Sprintf("{%s,%s_%s}", plain, plain, strings.Repeat("[0-9a-f]", 8))
}

package config

import (
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"
)

// A selector is an item of a list of allowed or denied servers. It has one of its fields.
type selector struct {
	name, url string
	command   []string
}

// selectors reads a list of names, or of Claude Code's serverName, serverUrl and serverCommand. If it cannot read the
// list it fails every server, since the list might restrict any of them.
func (f *File) selectors(list setting) (selectors []selector, ok bool) {
	for _, item := range list.items() {
		names, areNames := item.names()
		switch fields := item.fields(); {
		case areNames:
			for _, name := range names {
				selectors = append(selectors, selector{name: name})
			}
		case len(fields) == 1 && fields[0].name == "serverName" && fields[0].value.Value != "":
			selectors = append(selectors, selector{name: fields[0].value.Value})
		case len(fields) == 1 && fields[0].name == "serverUrl" && fields[0].value.Value != "":
			selectors = append(selectors, selector{url: expanded(fields[0])})
		case len(fields) == 1 && fields[0].name == "serverCommand" && fields[0].value.Kind == yaml.SequenceNode && !isBlank(fields[0].value):
			var command []string
			for _, word := range fields[0].items() {
				command = append(command, expanded(word))
			}
			selectors = append(selectors, selector{command: command})
		default:
			f.refuseAll(list, "give each of its items as a name, or as one serverName, serverUrl or serverCommand")
			return nil, false
		}
	}
	return selectors, true
}

// expanded returns a setting's value with its variables expanded, so that it compares equal to the same value in a
// server's entry.
func expanded(s setting) string {
	text := s.value.Value
	_ = s.loader.variables.expandAll(&text) // A server that uses the same variable reports the error.
	return text
}

func (s selector) matches(server MCPServer) bool {
	switch {
	case s.url != "":
		return !server.IsLocal() && matchesURL(s.url, server.URL)
	case s.command != nil:
		return server.IsLocal() && expandHome(s.command[0]) == server.Command && slices.Equal(s.command[1:], server.Args)
	default:
		return strings.EqualFold(norm.NFC.String(s.name), norm.NFC.String(server.Name))
	}
}

// matchesURL keeps a wildcard in the host from reaching into the path. A pattern with no path matches any.
func matchesURL(pattern, address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	scheme, rest, hasScheme := strings.Cut(pattern, "://")
	if !hasScheme {
		scheme, rest = "*", pattern
	}
	host, path, hasPath := strings.Cut(rest, "/")
	host, name := strings.ToLower(host), strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	return wildcardMatch(strings.ToLower(scheme), parsed.Scheme) &&
		(wildcardMatch(host, name) || wildcardMatch(host, strings.ToLower(parsed.Host))) &&
		(!hasPath || wildcardMatch("/"+path, parsed.RequestURI()) || wildcardMatch("/"+path, parsed.Path))
}

// dropServers leaves out the servers in a list.
func (f *File) dropServers(list setting) {
	selectors, _ := f.selectors(list)
	for i, server := range f.MCPServers {
		if slices.ContainsFunc(selectors, func(s selector) bool { return s.matches(server) }) {
			f.leaveOut(&f.MCPServers[i], list.at, list.key)
		}
	}
	f.noticeUnknownServers(list, selectors)
}

// keepOnly leaves out the servers that are not in a list. Anyone can choose a name, so where the list has commands a
// stdio server must match one of those, and where it has URLs a remote server must.
func (f *File) keepOnly(list setting) {
	selectors, ok := f.selectors(list)
	if !ok {
		return
	}
	for i, server := range f.MCPServers {
		deciding := slices.DeleteFunc(slices.Clone(selectors), func(s selector) bool {
			return server.IsLocal() && s.command == nil || !server.IsLocal() && s.url == ""
		})
		if len(deciding) == 0 {
			deciding = selectors
		}
		if !slices.ContainsFunc(deciding, func(s selector) bool { return s.matches(server) }) {
			f.leaveOut(&f.MCPServers[i], list.at, list.key)
		}
	}
	f.noticeUnknownServers(list, selectors)
}

func (f *File) noticeUnknownServers(list setting, selectors []selector) {
	var unknown []string
	for _, s := range selectors {
		if s.name != "" && !slices.ContainsFunc(f.MCPServers, s.matches) {
			unknown = append(unknown, s.name)
		}
	}
	if len(unknown) > 0 {
		f.notice(list.at, "%s names %s, and there is no such server", list.key, quoted(unknown))
	}
}

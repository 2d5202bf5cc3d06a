package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxTimeoutSeconds divides the programs that give a bare timeout in seconds from those that give milliseconds.
const maxTimeoutSeconds = 3600

// serverEntry is a server as written, with the keys that other programs have for the same things.
type serverEntry struct {
	MCPServer
	EnvFile   string `yaml:"envFile"`
	Enabled   *bool  `yaml:"enabled"`
	ServerURL string `yaml:"serverUrl"`
	HTTPURL   string `yaml:"httpUrl"`
}

// servers adds a section's servers. One with the name of an earlier one takes its place.
func (l *loader) servers(node *yaml.Node, section string) {
	for _, e := range l.entries(node, section) {
		server := l.server(e)
		earlier := slices.IndexFunc(l.file.MCPServers, func(s MCPServer) bool { return s.Name == server.Name })
		if earlier >= 0 {
			l.file.MCPServers[earlier] = server
		} else {
			l.file.MCPServers = append(l.file.MCPServers, server)
		}
	}
}

func (l *loader) server(e entry) MCPServer {
	name := fmt.Sprintf("server %.60q", e.key.Value)
	written := serverEntry{MCPServer: MCPServer{At: l.at(e.key), Name: e.key.Value}}
	keys, fields := fieldsOf(reflect.ValueOf(&written).Elem())
	for _, field := range l.entries(e.value, name) {
		key := field.key.Value
		switch target, known := fields[key]; {
		case key == "rules" || key == "policy":
			l.fail(field.key, "%q is inside %s, where it would have no effect: policy belongs at the top of the file", key, name)
		case !known && nearest(key, keys) != "":
			l.unknownKey(field.key, name, keys)
		case !known, isNull(field.value):
		case key == "timeout" && isNumber(field.value):
			written.Timeout = bareTimeout(field.value.Value)
		case key == "env" || key == "headers":
			l.decodeValue(withoutNulls(field.value), name+": "+key, target)
		default:
			l.decodeValue(field.value, name+": "+key, target)
		}
	}
	server := written.MCPServer
	server.URL = cmp.Or(server.URL, written.ServerURL, written.HTTPURL)
	server.Disabled = server.Disabled || written.Enabled != nil && !*written.Enabled
	if err := l.variables.complete(&server, written.EnvFile); err != nil && !server.Disabled {
		server.Problem = server.At.Errorf("%w", err).Error()
	}
	return server
}

var bareNumber = regexp.MustCompile(`^\d{1,9}(\.\d+)?$`)

func isNumber(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && bareNumber.MatchString(node.Value)
}

func bareTimeout(digits string) *Duration {
	number, _ := strconv.ParseFloat(digits, 64)
	if number <= maxTimeoutSeconds {
		return new(Duration(number * float64(time.Second)))
	}
	return new(Duration(number * float64(time.Millisecond)))
}

// withoutNulls drops the variables that VS Code lets a file leave unset.
func withoutNulls(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return node
	}
	kept := *node
	kept.Content = nil
	for pair := range slices.Chunk(node.Content, 2) {
		if !isNull(pair[1]) {
			kept.Content = append(kept.Content, pair...)
		}
	}
	return &kept
}

// complete expands a server's variables, reads its envFile and settles its type.
func (v variables) complete(server *MCPServer, envFile string) error {
	texts := []*string{&server.Command, &server.Cwd, &server.URL, &envFile}
	for i := range server.Args {
		texts = append(texts, &server.Args[i])
	}
	if err := cmp.Or(v.expandAll(texts...), v.expandValues(server.Env), v.expandValues(server.Headers)); err != nil {
		return err
	}
	server.Command = expandHome(server.Command)
	if server.Cwd != "" {
		server.Cwd = v.path(server.Cwd)
	}
	if envFile != "" {
		env, err := readEnvFile(v.path(envFile))
		if err != nil {
			return fmt.Errorf("envFile: %w", err)
		}
		maps.Copy(env, server.Env)
		server.Env = env
	}
	return settleType(server)
}

func settleType(server *MCPServer) error {
	if server.Type = separators.Replace(strings.ToLower(server.Type)); server.Type == "streamablehttp" {
		server.Type = "http"
	}
	switch {
	case !slices.Contains([]string{"", "stdio", "http", "sse"}, server.Type):
		return fmt.Errorf("type must be stdio, http or sse, got %.40q", server.Type)
	case server.Type == "" && server.Command == "" && server.URL == "":
		return errors.New("the server needs a command or a url")
	case server.Type == "stdio" && server.Command == "":
		return errors.New("a stdio server needs a command")
	case server.Type != "stdio" && (server.Type != "" || server.Command == "") && !isWebURL(server.URL):
		return errors.New("the server needs a url that starts with http:// or https://")
	default:
		return nil
	}
}

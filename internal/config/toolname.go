package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxNameLength = 64
	// maxServerPart leaves most tools' names room to stay whole.
	maxServerPart = 32
)

var (
	legalName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	illegalRun = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// ToolPrefix returns the start of all of the server's tool names, by which one pattern in a rule can match them all.
func (s MCPServer) ToolPrefix() string {
	if s.Prefix != nil {
		return *s.Prefix
	}
	plain := plainName(s.Name)
	if len(plain) > maxServerPart || strings.ContainsFunc(s.Name, func(r rune) bool { return r > unicode.MaxASCII }) {
		plain = withHash(plain, s.Name, maxServerPart)
	}
	return plain + "__"
}

// ToolName is the name under which a tool is called. It depends on no other tool, so that a name keeps its meaning as others come and go.
func (s MCPServer) ToolName(remote string) string {
	prefix := s.ToolPrefix()
	if legalName.MatchString(prefix + remote) {
		return prefix + remote
	}
	return withHash(plainName(prefix+remote), remote, maxNameLength)
}

func plainName(name string) string {
	name = illegalRun.ReplaceAllString(name, "_")
	if !legalName.MatchString(name[:min(len(name), 1)]) {
		name = "_" + name
	}
	return name
}

// withHash appends a hash of the original name, so that names stay distinct after characters are replaced or cut off.
func withHash(plain, original string, limit int) string {
	sum := sha256.Sum256([]byte(original))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return plain[:min(len(plain), limit-len(suffix))] + suffix
}

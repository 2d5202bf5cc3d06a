package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

var (
	legalSourceID   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,127}$`)
	notSourceIDPart = regexp.MustCompile(`[^A-Za-z0-9_.:-]+`)
)

// SourceID is the id of the source that the server becomes: its name, if that is a legal id. Any other name is made
// legal and ends in a hash of itself, so that "my files" and "my_files" stay apart.
func (s MCPServer) SourceID() string {
	if legalSourceID.MatchString(s.Name) {
		return s.Name
	}
	id := strings.Trim(notSourceIDPart.ReplaceAllString(s.Name, "_"), "_")
	id = id[:min(len(id), 118)]
	if !legalSourceID.MatchString(id) {
		id = "_" + id
	}
	sum := sha256.Sum256([]byte(s.Name))
	return fmt.Sprintf("%s_%x", id, sum[:4])
}

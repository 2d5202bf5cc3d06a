package mount

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/toolbus/toolbus/internal/config"
)

// placeOf names what a server's tools act on, so that an approval does not carry over when its entry is pointed at
// another folder or service. A command line or URL may hold a secret, so only a digest is shown. Variables and headers
// are left out, since tokens change while the server stays the same.
func placeOf(server config.MCPServer) string {
	if server.Problem != "" {
		return "" // the entry may be only half read
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", server.URL, server.Command, server.Args))
	place := fmt.Sprintf("MCP server %x", sum[:4])
	if !server.IsLocal() {
		return place
	}
	dir, _ := filepath.Abs(server.Cwd) // without a folder the server does not start, and nothing runs
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return place + " in " + dir
}

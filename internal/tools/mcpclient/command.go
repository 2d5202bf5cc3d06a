package mcpclient

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/sandbox/procgroup"
)

// command gives the server a minimal environment and its own env, so that it sees none of the daemon's secrets.
func command(server config.MCPServer) (*exec.Cmd, error) {
	if server.Cwd != "" {
		if _, err := os.Stat(server.Cwd); err != nil {
			return nil, fmt.Errorf("bad cwd: %w", err)
		}
	}
	cmd := exec.Command(program(server), server.Args...)
	cmd.Dir, cmd.Env = server.Cwd, procgroup.Env()
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		cmd.Env = append(cmd.Env, name+"="+server.Env[name])
	}
	return cmd, nil
}

// program looks in the server's own PATH first, which people set so that it is found.
func program(server config.MCPServer) string {
	if filepath.Base(server.Command) != server.Command {
		return server.Command
	}
	for _, dir := range filepath.SplitList(server.Env["PATH"]) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, server.Command)); err == nil {
			return path
		}
	}
	return server.Command
}

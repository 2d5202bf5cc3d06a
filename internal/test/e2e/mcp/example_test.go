//go:build unix

package mcp

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

// tryout is a copy of examples/mcp, in which the commands of docs/mcp.md run as they are written.
type tryout struct {
	t     *testing.T
	dir   string
	env   []string
	lines []string
}

func newTryout(t *testing.T) *tryout {
	try, bin := &tryout{t: t, dir: t.TempDir()}, t.TempDir()
	must(0, os.CopyFS(try.dir, os.DirFS(testenv.Root(t, "examples", "mcp"))))
	must(0, os.Symlink(daemontest.Binary(t), filepath.Join(bin, "toolbus")))
	// This npx runs the locked version of a package, where the real one would download the latest.
	npx := "#!/bin/sh\npackage=$2\nshift 2\nexec node '" + testenv.NodeModules(t, ".") + "'/\"$package\"/dist/index.js \"$@\"\n"
	must(0, os.WriteFile(filepath.Join(bin, "npx"), []byte(npx), 0o700))
	try.env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "TOOLBUS_DATA_DIR=" + t.TempDir(), "TOOLBUS_LISTEN=127.0.0.1:0", "TOOLBUS_HTTP_LISTEN=127.0.0.1:0",
	}
	doc := string(must(os.ReadFile(testenv.Root(t, "docs", "mcp.md"))))
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(doc, -1) {
		try.lines = append(try.lines, strings.Split(block[1], "\n")...)
	}
	return try
}

// take returns the doc's line that starts so, which then counts as run.
func (try *tryout) take(start string) string {
	try.t.Helper()
	i := slices.IndexFunc(try.lines, func(line string) bool { return strings.HasPrefix(line, start) })
	if i < 0 {
		try.t.Fatalf("the doc has no command %q", start)
	}
	line := try.lines[i]
	try.lines = slices.Delete(try.lines, i, i+1)
	return line
}

func (try *tryout) shell(line string) []string {
	return []string{"-c", `cd "$0" && exec ` + line, try.dir}
}

func (try *tryout) command(line string) *exec.Cmd {
	command := daemontest.Command(try.t, try.env)
	command.Path, command.Args = "/bin/sh", append([]string{"sh"}, try.shell(line)...)
	return command
}

func (try *tryout) output(line string) string {
	try.t.Helper()
	output := daemontest.Run(try.t, try.command(line))
	if output.Status != 0 {
		try.t.Fatalf("%s: %+v", line, output)
	}
	return output.Stdout
}

func (try *tryout) spawn(line string) *daemontest.Process {
	return daemontest.Spawn(try.t, try.env, "/bin/sh", try.shell(line)...)
}

func (try *tryout) awaitTools(names ...string) {
	daemontest.Eventually(try.t, "the tools", func() bool {
		listed := daemontest.Run(try.t, try.command("toolbus tools")).Stdout
		return !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(listed, name) })
	})
}

func TestTheFiveMinutePath(t *testing.T) {
	t.Parallel()
	try := newTryout(t)
	contains(t, try.output(try.take("toolbus check")), "files: 14 tools")
	daemon := try.spawn(try.take("toolbus serve"))
	try.awaitTools("files__write_file")

	var settings struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(try.dir, "client.json"))), &settings))
	entry := settings.MCPServers["toolbus"]
	transport := &mcp.CommandTransport{Command: try.command(entry.Command + " " + strings.Join(entry.Args, " "))}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "desktop", Version: "1"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	use := func(name string, arguments object) *mcp.CallToolResult {
		return must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments}))
	}
	contains(t, use("files__read_text_file", object{"path": "todo.md"}), "buy flour")
	contains(t, use("files__move_file", object{"source": "todo.md", "destination": "gone.md"}), "permission_denied")

	inbox := try.command(try.take("toolbus approve"))
	terminal := must(pty.Start(inbox))
	defer terminal.Close()
	written := background(func() *mcp.CallToolResult {
		return use("files__write_file", object{"path": "todo.md", "content": "- bake"})
	})
	for shown, chunk := "", make([]byte, 4096); !strings.Contains(shown, "allow") || !strings.Contains(shown, "deny"); {
		shown += string(chunk[:must(terminal.Read(chunk))])
	}
	contains(t, string(must(os.ReadFile(filepath.Join(try.dir, "notes", "todo.md")))), "buy flour")
	must(io.WriteString(terminal, "y\n"))
	contains(t, <-written, "Successfully wrote")
	contains(t, string(must(os.ReadFile(filepath.Join(try.dir, "notes", "todo.md")))), "- bake")
	must(0, inbox.Process.Kill())
	_ = inbox.Wait()

	contains(t, try.output(try.take("toolbus audit")), "files__write_file", "approver", "no-moves")
	contains(t, try.output(try.take("toolbus tools")), "files__move_file", "ready")

	daemon.Stop()
	try.env[1] = "TOOLBUS_DATA_DIR=" + t.TempDir()
	try.spawn("toolbus serve").WaitLog("toolbus is ready")
	try.spawn(try.take("toolbus worker"))
	try.awaitTools("files__write_file", "run_command")
	if len(try.lines) > 0 {
		t.Errorf("these commands of the doc were not run: %q", try.lines)
	}
}

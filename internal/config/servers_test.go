package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOtherProgramsFilesLoadUnchanged(t *testing.T) {
	t.Setenv("API_TOKEN", "s3cret")
	project := t.TempDir()
	save(t, filepath.Join(project, ".env"), "PORT=1\nFROM_FILE=yes\n")
	for name, c := range map[string]struct {
		text string
		want MCPServer
	}{
		"claude_desktop_config.json": {
			`{"globalShortcut": "", "preferences": {"a": 1}, "isUsingBuiltInNodeForMcp": true,
			  "mcpServers": {"s": {"command": "npx", "args": ["-y", "C:\\Users\\me", 8080], "env": {"T": "${API_TOKEN}"}}}}`,
			MCPServer{Command: "npx", Args: []string{"-y", `C:\Users\me`, "8080"}, Env: map[string]string{"T": "s3cret"}},
		},
		".cursor/mcp.json": {
			`{
			  "mcpServers": {"s": {"url": "https://h.example/mcp", "headers": {"Authorization": "Bearer ${env:API_TOKEN}"}, "auth": {}}}}`,
			MCPServer{URL: "https://h.example/mcp", Headers: map[string]string{"Authorization": "Bearer s3cret"}},
		},
		".vscode/mcp.json": {
			`{"inputs": [{"id": "k", "type": "promptString"}], // asked at start
			  "servers": {"s": {"type": "stdio", "command": "node", "args": ["${workspaceFolder}"], "cwd": "sub", "dev": {"watch": "*"},
			  "env": {"PORT": 2, "GONE": null}, "envFile": "${workspaceFolder}${/}.env", "gallery": true, "version": "1"},},}`,
			MCPServer{
				Type: "stdio", Command: "node", Args: []string{project}, Cwd: filepath.Join(project, "sub"),
				Env: map[string]string{"PORT": "2", "FROM_FILE": "yes"}, Notices: []string{`toolbus ignores "dev", "gallery", "version"`},
			},
		},
		"settings.json": {
			`{"search.exclude": {"a": true}, "eslint.options": {"rules": {}}, "[go]": {}, "mcp": {"inputs": [],
			  "servers": {"s": {"type": "streamable-http", "url": "http://h.example", "enabled": false}}}}`,
			MCPServer{Type: "http", URL: "http://h.example", Disabled: true},
		},
		"seconds.json": {
			`{
			  "mcpServers": {"s": {"command": "x", "timeout": 3600, "autoApprove": ["t"], "disabled": false, "prefix": ""}}}`,
			MCPServer{Command: "x", Timeout: new(Duration(time.Hour)), Prefix: new(""), Notices: []string{`toolbus ignores "autoApprove"`}},
		},
		"fraction.json": {
			`{
			  "mcpServers": {"s": {"command": "x", "timeout": 1.5}}}`,
			MCPServer{Command: "x", Timeout: new(Duration(1500 * time.Millisecond))},
		},
		"milliseconds.json": {
			`{
			  "mcpServers": {"s": {"httpUrl": "http://h.example", "timeout": 3601, "trust": true}}}`,
			MCPServer{URL: "http://h.example", Timeout: new(Duration(3601 * time.Millisecond)), Notices: []string{`toolbus ignores "trust"`}},
		},
	} {
		path := save(t, filepath.Join(project, name), c.text)
		file, err := Load([]string{path}, "")
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		c.want.Name, c.want.At = "s", Position{path, 2}
		wantEqual(t, file.MCPServers, []MCPServer{c.want})
	}
}

func TestAServerThatCannotStartFailsAlone(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`{"command": "x", "env": {"K": "${UNSET_IN_THIS_TEST}"}}`: "f1:1: the variable UNSET_IN_THIS_TEST is not set",
		`{"url": "http://h", "headers": {"K": "${input:key}"}}`:   `only an editor can fill in "${input:key}"`,
		`{"command": "${workspaceFolder}/x"}`:                     "needs --workspace",
		`{"command": "x", "envFile": "absent.env"}`:               "envFile: open",
		`{"type": "ws", "url": "ws://h"}`:                         "type must be stdio, http or sse",
		`{"type": "stdio", "url": "http://h"}`:                    "needs a command",
		`{"url": "h.example/mcp"}`:                                "starts with http://",
		`{}`:                                                      "needs a command or a url",
	} {
		servers := mustLoad(t, `{"mcpServers": {"bad": `+entry+`, "good": {"command": "x"}}}`).MCPServers
		if !strings.Contains(servers[0].Problem, want) || servers[1].Problem != "" {
			t.Errorf("%s: got %+v, want %s", entry, servers, want)
		}
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("SET", "${NOT_AGAIN}")
	t.Setenv("EMPTY", "")
	for written, want := range map[string]string{
		"a${SET}b${env:SET}": "a${NOT_AGAIN}b${NOT_AGAIN}", "${EMPTY}": "", "${EMPTY:-x}": "x", "${UNSET_IN_THIS_TEST:-http://h:1}": "http://h:1",
		"${SET:-x}": "${NOT_AGAIN}", "$${SET} $SET pa$$ ${1} ${": "${SET} $SET pa$$ ${1} ${", "${workspaceFolderBasename}": "project",
	} {
		got := written
		if err := newVariables("f", "project").expandAll(&got); err != nil || got != want {
			t.Errorf("%s: got %q, %v", written, got, err)
		}
	}
	file := mustLoad(t, "webhooks: [{url: 'http://h/${EMPTY}', secret: '${SET}'}]\nsearch: {embeddings: {url: 'http://h', api_key: '${SET}'}}\n"+
		"policy: {rules: [{effect: deny, command: 'echo ${SET}'}]}")
	wantEqual(t, []string{file.Webhooks[0].URL, file.Webhooks[0].Secret, file.Search.Embeddings.APIKey, file.Policy.Rules[0].Command},
		[]string{"http://h/", "${NOT_AGAIN}", "${NOT_AGAIN}", "echo ${SET}"})
}

func TestEnvFiles(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), ".env")
	got, err := readEnvFile(save(t, path, "\ufeff# keys\r\n\r\nexport A = two words # why\r\nB=pa$S#1=\nC=\"x\\n\\\"y\" # z\nD='a\n\\n'\nE= # none\nF=#1\nG="))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, map[string]string{"A": "two words", "B": "pa$S#1=", "C": "x\n\"y", "D": "a\n\\n", "E": "", "F": "#1", "G": ""})
	for _, text := range []string{"A=1\nhunter2\n", "A=1\nB=\"hunter2\n"} {
		if _, err := readEnvFile(save(t, path, text)); err == nil || !strings.Contains(err.Error(), ":2: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzEnvFile(f *testing.F) {
	f.Add("export A=\"b\\\"\" # c\nD='e\nf'\nG=h")
	f.Fuzz(func(t *testing.T, text string) {
		env, _ := parseEnv(text)
		for name := range env {
			if name == "" || strings.ContainsAny(name, "= \n") {
				t.Errorf("%q gave the name %q", text, name)
			}
		}
	})
}

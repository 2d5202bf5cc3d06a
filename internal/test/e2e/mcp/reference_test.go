package mcp

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

func program(t *testing.T, name string) string {
	return filepath.Join(testenv.NodeModules(t, "."), "@modelcontextprotocol", name, "dist", "index.js")
}

// step is a call to a reference server, and what its result holds, in whichever shape it comes.
type step struct {
	name, arguments string
	want            []string
}

// tour has a batch, or turn, on each line. The second is five edits of one file, which the server loses if they overlap.
func tour(dir, tag string) [][]step {
	file := encode(filepath.Join(dir, tag+".txt"))
	var edits []step
	for _, letter := range "abcde" {
		edits = append(edits, step{"files__edit_file", fmt.Sprintf(`{"path":%s,"edits":[{"oldText":"<%c>","newText":"[%c]"}]}`, file, letter, letter), []string{"diff"}})
	}
	return [][]step{
		{{"files__write_file", `{"path":` + file + `,"content":"<a> <b> <c> <d> <e>"}`, []string{"Successfully wrote"}}},
		edits,
		{{"files__read_text_file", `{"path":` + file + `}`, []string{`{"content":"[a] [b] [c] [d] [e]"}`}}},
		{{"memory__create_entities", `{"entities":[{"name":"` + tag + `","entityType":"test","observations":["größe"]}]}`, []string{tag}}},
		{
			{"memory__read_graph", "", []string{tag, "größe"}},
			{"everything__get-sum", `{"a":2,"b":40}`, []string{"is 42"}},
			{"everything__get-tiny-image", "", []string{`"type":"image"`, `"image/png"`, `"iVBORw0KGgo`}},
			{"everything__get-resource-links", `{"count":1}`, []string{`"type":"resource_link"`, `"uri":"demo://`}},
			{"everything__get-resource-reference", `{"resourceType":"Blob"}`, []string{`"type":"resource"`, `"blob":"`}},
			{"everything__get-annotated-message", `{"messageType":"error"}`, []string{`"priority":1`}},
			{"everything__get-structured-content", `{"location":"Chicago"}`, []string{`{"temperature":`}},
			{"everything__trigger-long-running-operation", `{"duration":0.2,"steps":4}`, []string{"completed"}},
		},
	}
}

func TestReferenceServers(t *testing.T) {
	t.Parallel()
	dir, node := must(filepath.EvalSymlinks(t.TempDir())), testenv.Program(t, "node")
	r := start(t, object{
		"mcpServers": object{
			"files":      object{"command": node, "args": []string{program(t, "server-filesystem"), dir}},
			"memory":     object{"command": node, "args": []string{program(t, "server-memory")}, "env": object{"MEMORY_FILE_PATH": filepath.Join(dir, "memory.jsonl")}},
			"everything": object{"command": node, "args": []string{program(t, "server-everything")}, "env": object{"GIVEN": "${PASSED_ON}"}},
		},
		"policy": object{"rules": []object{
			{"id": "files", "effect": "allow", "tool": "files__*"}, {"id": "memory", "effect": "allow", "tool": "memory__*"},
			{"id": "gets", "effect": "allow", "tool": "everything__get-[!e]*"}, {"id": "slow", "effect": "allow", "tool": "everything__trigger-long*"},
		}},
	}, daemontest.WithEnv("PASSED_ON=by name", "DAEMON_SECRET=hush")).ready("files", "memory", "everything")

	t.Run("through NATS", func(t *testing.T) {
		turns := tour(dir, "nats")
		for _, batch := range [][]step{slices.Concat(turns[:3]...), slices.Concat(turns[3:]...)} {
			var calls []schemas.Call
			for _, step := range batch {
				calls = append(calls, call(step.name, step.arguments))
			}
			for i, result := range r.run(calls...) {
				contains(t, result, append(batch[i].want, `"status":"success"`)...)
			}
		}
	})

	for name, server := range map[string]object{
		"http":  {"url": r.HTTP + "/mcp", "headers": object{"Authorization": "Bearer " + r.Token(schemas.RoleAgent)}},
		"stdio": {"command": daemontest.Binary(t), "args": []string{"mcp"}, "env": object{"TOOLBUS_DATA_DIR": r.DataDir, "GORACE": "atexit_sleep_ms=0"}},
	} {
		t.Run("by the TypeScript SDK over "+name, func(t *testing.T) {
			turns := tour(dir, name)
			tools, results := typeScript(t, server, turns)
			contains(t, tools, `"files__read_text_file"`, `"memory__read_graph"`, `"everything__echo"`, `"await_result"`)
			for i, step := range slices.Concat(turns...) {
				contains(t, results[i], append(step.want, `"IsError":false`)...)
			}
			if progress := results[len(results)-1].Progress; !slices.Contains(progress, 1) || !slices.IsSorted(progress) {
				t.Errorf("progress was %v", progress)
			}
		})
	}

	t.Run("a result over the daemon's 100 KiB comes whole, and one over 4 MiB says how to read it", func(t *testing.T) {
		file := func(name string, size int) string {
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(strings.Repeat("x", size)), 0o600))
			return encode(object{"path": filepath.Join(dir, name)})
		}
		w := r.in(t).mcp(legacy)
		large := w.finish("files__read_text_file", file("large", 200<<10))
		if large.IsError || len(large.text()) != 200<<10 || len(large.Structured) < 200<<10 {
			t.Errorf("the large one: %.300s", encode(large))
		}
		vast := w.finish("files__read_text_file", file("vast", 2<<20)) // sent twice, as text and as structuredContent
		contains(t, vast, "The call succeeded", `"IsError":true`)
		ref := regexp.MustCompile(`\{"ref":"[^"]+"\}`).FindString(vast.text())
		contains(t, w.tools("read_result"), "read_result")
		contains(t, w.call("read_result", ref), "xxxx", `"Status":"success"`)
	})

	t.Run("a read-only tool still asks, and sees a minimal environment", func(t *testing.T) {
		r := r.in(t)
		w := r.mcp(legacy)
		done := background(func() toolResult { return w.finish("everything__get-env", "") })
		prompt := r.prompt()
		contains(t, prompt, `"readonly":true`)
		r.approve(prompt)
		var env map[string]string
		must(0, json.Unmarshal([]byte((<-done).text()), &env))
		if text := encode(env); env["GIVEN"] != "by name" || env["PATH"] == "" || strings.Contains(text, "TOOLBUS_") || strings.Contains(text, "hush") {
			t.Errorf("the server's environment is %s", text)
		}
	})
}

func typeScript(t *testing.T, server object, turns [][]step) (tools []string, results []toolResult) {
	t.Helper()
	plan := make([][]object, len(turns))
	for i, turn := range turns {
		for _, step := range turn {
			params := object{"name": step.name}
			if step.arguments != "" {
				params["arguments"] = json.RawMessage(step.arguments)
			}
			plan[i] = append(plan[i], params)
		}
	}
	testenv.NodeModules(t, ".")
	node := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "client.js")
	node.Stdin = strings.NewReader(encode(object{"server": server, "turns": plan}))
	output := daemontest.Run(t, node)
	var printed struct {
		Tools   []string
		Results []toolResult
	}
	if output.Status != 0 || json.Unmarshal([]byte(output.Stdout), &printed) != nil {
		t.Fatalf("client.js: status %d\n%.2000s\n%.2000s", output.Status, output.Stdout, output.Stderr)
	}
	return printed.Tools, printed.Results
}

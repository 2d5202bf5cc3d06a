//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

// everyFileTool gives arguments that aim each file tool at a path.
func everyFileTool(path string) map[string]args {
	return map[string]args{
		"read_file":    {"path": path},
		"list_files":   {"path": path},
		"search_files": {"path": path, "pattern": "."},
		"write_file":   {"path": path, "content": "changed"},
		"edit_file":    {"path": path, "old_text": "secret", "new_text": "changed"},
	}
}

func TestOnlyLinksThatStayInsideWork(t *testing.T) {
	h := start(t, map[string]string{
		"../yard/note": "secret", "../ws2/note": "secret", "docs/a.txt": "inside",
		"door": "-> ../yard", "note": "-> ../yard/note", "new": "-> ../yard/new", "alias": "-> docs",
		"hop": "-> alias/../door", "ghost": "-> missing/../door", "loop": "-> loop",
	})
	h.put("absolute", "-> "+h.path("docs"))
	h.put("absolute-out", "-> "+h.path("../ws2"))
	for _, path := range []string{
		"door", "door/note", "door/new", "note", "new", "hop/note", "ghost/note", "absolute-out/note", "..", "../ws2/note",
		"docs/../../ws2/note", h.dir + "2/note", h.base,
	} {
		for tool, arguments := range everyFileTool(path) {
			fails(t, h.call(tool, arguments), codeOutside, "outside the workspace")
		}
	}
	h.holds("../yard/note", "secret")
	h.lacks("../yard/new")

	for _, path := range []string{"alias/a.txt", "absolute/a.txt", h.path("docs/a.txt"), "./docs//../docs/a.txt"} {
		same(t, succeeds[string](t, h.call("read_file", args{"path": path})), "inside")
	}
	same(t, succeeds[searchOut](t, h.call("search_files", args{"pattern": "secret"})).Matches, []match{})
	fails(t, h.call("read_file", args{"path": "loop"}), codeIO, "too many links")
	fails(t, h.call("read_file", args{"path": "a\x00b"}), schemas.CodeInvalidArguments, "not a valid path")
}

func TestPlansNameThePathAndWhereItLeads(t *testing.T) {
	h := start(t, map[string]string{"key.pem": "k", "docs/a": "a", "alias": "-> docs", "innocent": "-> key.pem"})
	for _, tc := range []struct{ tool, path, want string }{
		{"read_file", "./a/../key.pem", "read key.pem"},
		{"read_file", h.path("key.pem"), "read key.pem"},
		{"read_file", "innocent", "read innocent, read key.pem"},
		{"write_file", "alias/new/b", "write alias/new/b, write docs/new/b"},
		{"edit_file", "missing", "write missing"},
		{"list_files", "", "read . and below"},
		{"list_files", h.dir, "read . and below"},
		{"search_files", "alias/", "read alias and below, read docs and below"},
		{"search_files", "key.pem", "read key.pem"},
	} {
		var got []string
		for _, p := range h.plan(tc.tool, everyFileTool(tc.path)[tc.tool]).Permissions {
			got = append(got, string(p.Level)+" "+p.Target+map[bool]string{true: " and below"}[p.Recursive])
		}
		same(t, strings.Join(got, ", "), tc.want)
	}
	h.lacks("docs/new")
}

func TestALinkChangedAfterThePlanIsRefused(t *testing.T) {
	h := start(t, map[string]string{"../yard/a": "secret", "private/a": "secret", "docs/a": "secret"})
	for _, target := range []string{"../yard", "private"} {
		for tool, arguments := range everyFileTool("alias/a") {
			h.put("alias", "-> docs")
			call := h.plan(tool, arguments)
			h.put("alias", "-> "+target)
			fails(t, call.invoke(), schemas.CodePermissionChanged, "alias/a")
		}
		h.holds(target+"/a", "secret")
	}

	call := h.plan("search_files", args{"path": "docs/a", "pattern": "."})
	must(t, os.Remove(h.path("docs/a")))
	h.put("docs/a/key.pem", "secret")
	fails(t, call.invoke(), schemas.CodePermissionChanged, "docs/a")
}

func TestTheDaemonsFilesAreOutOfReach(t *testing.T) {
	h := start(t, map[string]string{
		"state/data/local.json": "secret", "state/data/store/1.blk": "secret", "state/open.txt": "open",
		"real.yaml": "secret", "toolbus.yaml": "-> real.yaml", "peek": "-> state/data", "../outer/key": "secret",
	}, hiding("state/data", "toolbus.yaml", "later.yaml", "../outer"))
	for name, target := range map[string]string{"hard1": "state/data/store/1.blk", "hard2": "real.yaml", "hard3": "../outer/key"} {
		must(t, os.Link(h.path(target), h.path(name)))
	}
	for _, path := range []string{
		"state/data", "state/data/local.json", "state/data/new", "peek/local.json", "toolbus.yaml", "real.yaml",
		"later.yaml", "later.yaml/x", "hard1", "hard2", "hard3",
	} {
		for tool, arguments := range everyFileTool(path) {
			fails(t, h.call(tool, arguments), codeOutside, "toolbus itself")
		}
	}
	same(t, succeeds[searchOut](t, h.call("search_files", args{"pattern": "."})).Matches, []match{{"state/open.txt", 1, "open"}})
	same(t, succeeds[listOut](t, h.call("list_files", args{})).Files, []string{"peek", "state/", "state/open.txt", "toolbus.yaml"})
}

func TestPipesDoNotBlock(t *testing.T) {
	h := start(t, map[string]string{"a": "text"})
	must(t, syscall.Mkfifo(h.path("pipe"), 0o644))
	for tool, arguments := range everyFileTool("pipe") {
		fails(t, h.call(tool, arguments), codeWrongType, "pipe")
	}
	fails(t, h.call("read_file", args{"path": "pipe/x"}), codeWrongType, "where a folder is needed")
	same(t, succeeds[searchOut](t, h.call("search_files", args{"pattern": "."})).Matches, []match{{"a", 1, "text"}})
}

func TestNewSaysWhatIsWrongWithTheFolder(t *testing.T) {
	dir := t.TempDir()
	for want, options := range map[string]Options{
		"no such file":           {Dir: filepath.Join(dir, "missing")},
		"inside the data folder": {Dir: dir, Hidden: []string{filepath.Dir(dir)}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

//go:build unix

package store

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

var addWorkspaceFixture = flag.String("add-workspace-fixture", "", "store a workspace's prompts and grant in a new folder of testdata with this `name`")

// send returns once the batch of one call has completed or has a prompt.
func (s *scene) send(id, tool, arguments string) schemas.Batch {
	s.t.Helper()
	return must(s.agent.Run(s.ctx, schemas.RunRequest{
		SessionID: session, BatchID: id, ReturnOn: schemas.ReturnOnPermission, Calls: []schemas.Call{{Name: tool, Arguments: json.RawMessage(arguments)}},
	}))(s.t)
}

func (s *scene) allow(id string, remember schemas.Remember) schemas.Result {
	s.t.Helper()
	waiting := must(s.agent.Get(s.ctx, schemas.GetRequest{SessionID: session, BatchID: id, ReturnOn: schemas.ReturnOnPermission}))(s.t)
	must(s.person.Reply(s.ctx, schemas.ReplyRequest{PromptID: waiting.PromptIDs[0], Decision: schemas.DecisionAllow, Remember: remember}))(s.t)
	return s.result(id)
}

const grantedWrite = `{"path":"granted.txt","content":"granted"}`

func addWorkspace(t *testing.T, name string) {
	dir, data := newFixture(t, name)
	s := enter(t, daemontest.Start(t, options(daemontest.WithDataDir(data), daemontest.WithWorkspace(t.TempDir()))...))
	s.send("write", "write_file", `{"path":"waited.txt","content":"waited"}`)
	s.send("command", "run_command", `{"command":"touch ran"}`)
	s.send("remembered", "write_file", grantedWrite)
	s.allow("remembered", schemas.RememberAlways)
	s.Stop()
	pack(t, data, dir)
}

func TestPromptsAndGrantsWithNoFolderBelongToTheFirstOneServed(t *testing.T) {
	t.Parallel()
	if *addWorkspaceFixture != "" {
		addWorkspace(t, *addWorkspaceFixture)
	}
	data, first, second := unpack(t, "testdata/format1-workspace"), t.TempDir(), t.TempDir()
	serve := func(dir string) *scene {
		return enter(t, daemontest.Start(t, options(daemontest.WithDataDir(data), daemontest.WithWorkspace(dir))...))
	}
	s := serve(first)
	if result := s.allow("write", ""); result.Status != schemas.StatusSuccess {
		t.Errorf("the write that waited is %+v", result.Error)
	}
	wantIn(t, string(must(os.ReadFile(filepath.Join(first, "waited.txt")))(t)), "waited")
	s.Stop()

	// With no workspace for a while, the daemon forgets the source but not its first folder.
	s = serve("")
	daemontest.Eventually(t, "the workspace to be forgotten", func() bool {
		return len(must(s.person.Catalog(s.ctx, schemas.CatalogRequest{}))(t).Sources) == 1
	})
	s.Stop()

	s = serve(second)
	if result := s.allow("command", ""); result.Error == nil || result.Error.Code != schemas.CodePermissionChanged {
		t.Errorf("in another folder, the command that waited is %+v", result)
	}
	if state := s.send("elsewhere", "write_file", grantedWrite).State; state != schemas.StateAwaitingPermission || len(must(os.ReadDir(second))(t)) > 0 {
		t.Errorf("in another folder, the granted write is %s", state)
	}
	s.Stop()

	if state := serve(first).send("back", "write_file", grantedWrite).State; state != schemas.StateCompleted {
		t.Errorf("in the first folder, the granted write is %s", state)
	}
}

//go:build unix

package core

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestACutOffWriteLeavesTheFileAlone(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"menu.txt": "tea"})
	results := p.run(
		schemas.Call{Name: "write_file", Arguments: json.RawMessage(`"{\"path\":\"menu.txt\",\"content\":\"soup, bre"`)},
		p.call("write_file", "path", "menu.txt"))
	p.expect(results[0], schemas.StatusError, "JSON")
	p.expect(results[1], schemas.StatusError, "content")
	p.holds("menu.txt", "tea")
}

func TestAnApprovedBatchChangesFilesOnceThroughRestartsAndResends(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"diary": "end\n"})
	calls := []schemas.Call{
		p.call("edit_file", "path", "diary", "old_text", "end\n", "new_text", "line\nend\n"),
		p.call("run_command", "command", "echo postcard >> outbox"),
	}
	prompt := p.ask(calls...)
	p.Restart()
	p.allow(prompt)
	p.allow(prompt)
	p.Restart()
	again, err := p.agent.Run(p.ctx, schemas.RunRequest{SessionID: prompt.SessionID, BatchID: prompt.BatchID, Calls: calls})
	p.check(err)
	p.expect(again.Results[0], schemas.StatusSuccess, "1 replacement")
	p.expect(again.Results[1], schemas.StatusSuccess, `"exit_code":0`)
	p.holds("diary", "line\nend\n")
	p.holds("outbox", "postcard\n")
}

func TestLinksCannotLeadOutOfTheWorkspace(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{
		"../yard/note": "outside", "../ws2/note": "outside", "docs/note": "inside", "other/note": "other",
		"door": "-> ../yard", "note": "-> ../yard/note", "new": "-> ../yard/new", "alias": "-> docs",
	})
	for _, result := range p.run(
		p.call("read_file", "path", "door/note"), p.call("read_file", "path", "note"), p.call("list_files", "path", "door"),
		p.call("write_file", "path", "new", "content", "x"), p.call("read_file", "path", p.dir+"2/note"),
		p.call("read_file", "path", p.DataDir+"/local.json"),
	) {
		p.expect(result, schemas.StatusError, "outside_workspace")
	}
	p.expect(p.run(p.call("read_file", "path", "alias/note"))[0], schemas.StatusSuccess, "inside")

	for target, want := range map[string]struct {
		status schemas.Status
		code   string
	}{"../yard": {schemas.StatusError, "outside_workspace"}, "other": {schemas.StatusDenied, "permission_changed"}} {
		p.put("alias", "-> docs")
		prompt := p.ask(p.call("write_file", "path", "alias/new", "content", "x"))
		p.put("alias", "-> "+target)
		p.expect(p.allow(prompt)[0], want.status, want.code)
		p.holds(target+"/new", "")
	}
}

func TestADeniedFileIsNotReadByAnyRoute(t *testing.T) {
	t.Parallel()
	p := startProject(t,
		map[string]string{"key.pem": "word hush", "a/open": "word", "a/.env": "word hush", "a/innocent": "-> ../key.pem", "here": "-> ."},
		daemontest.WithConfig(`policy: {rules: [{id: no-keys, effect: deny, path: "**/*.pem"}]}`))
	results := p.run(
		p.call("search_files", "pattern", "word"), p.call("search_files", "pattern", "word", "path", "here"),
		p.call("read_file", "path", "./a/../key.pem"), p.call("read_file", "path", "a/innocent"),
		p.call("search_files", "pattern", "word", "path", "a/innocent"),
		p.call("edit_file", "path", "a/innocent", "old_text", "word", "new_text", "x"))
	for _, result := range results[:2] {
		p.expect(result, schemas.StatusSuccess, `a/open","line":1,"text":"word"}],"skipped":2`)
	}
	for _, result := range results[2:] {
		p.expect(result, schemas.StatusDenied, "no-keys")
	}
	for event, err := range p.agent.Events(p.ctx, schemas.EventsRequest{}) {
		if p.check(err); strings.Contains(string(event.Data), "hush") {
			t.Errorf("the agent sees %s", event.Data)
		}
	}
	p.expect(p.allow(p.ask(p.call("search_files", "pattern", "word", "path", "a/.env")))[0], schemas.StatusSuccess, "hush")
}

func TestFiveEditsOfOneFileAllLand(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"count": "0\n"})
	var calls []schemas.Call
	for i := range 5 {
		calls = append(calls, p.call("edit_file", "path", "count", "old_text", fmt.Sprintln(i), "new_text", fmt.Sprintf("%d\n%d\n", i, i+1)))
	}
	prompt := p.ask(append(calls, p.call("read_file", "path", "count"))...)
	if len(prompt.Calls) != 5 {
		t.Fatalf("the prompt has %d calls", len(prompt.Calls))
	}
	for i, call := range prompt.Calls {
		if want := fmt.Sprintf(" %d\n+%d\n", i, i+1); call.Preview == nil || !strings.HasSuffix(call.Preview.Text, want) {
			t.Errorf("preview %d is %+v, want it to end %q", i, call.Preview, want)
		}
	}
	p.expect(p.allow(prompt)[5], schemas.StatusSuccess, `"0\n1\n2\n3\n4\n5\n"`)
}

func TestAFileChangedAfterItsDiffIsNotOverwritten(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"menu": "tea\n"})
	prompt := p.ask(p.call("write_file", "path", "menu", "content", "soup\n"))
	p.put("menu", "tea\ncake\n")
	p.expect(p.allow(prompt)[0], schemas.StatusDenied, "permission_changed")
	p.holds("menu", "tea\ncake\n")
}

func TestDenyingOneEditLeavesTheOthersToLand(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"menu": "tea\nsoup\n"})
	batch, err := p.agent.Run(p.ctx, schemas.RunRequest{OnDenial: schemas.OnDenialCall, ReturnOn: schemas.ReturnOnPermission, Calls: []schemas.Call{
		p.call("edit_file", "path", "menu", "old_text", "tea", "new_text", "gin"),
		p.call("edit_file", "path", "menu", "old_text", "soup", "new_text", "stew"),
	}})
	p.check(err)
	_, err = p.approver.Reply(p.ctx, schemas.ReplyRequest{
		PromptID: batch.PromptIDs[0], Decision: schemas.DecisionAllow, Calls: []schemas.CallDecision{{Index: 0, Decision: schemas.DecisionDeny}},
	})
	p.check(err)
	_, err = p.agent.Wait(p.ctx, schemas.GetRequest{SessionID: batch.SessionID, BatchID: batch.BatchID})
	p.check(err)
	p.holds("menu", "tea\nstew\n")
}

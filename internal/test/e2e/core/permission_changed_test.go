package core

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestAYesDoesNotCarryOverToAChangedTool(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	define := func(tool worker.Tool) {
		worker.AddRaw(d.source, tool, d.note)
		d.must(d.source.Announced(d.ctx))
	}
	for _, c := range []struct {
		change func(*worker.Tool)
		want   schemas.Code
	}{
		{func(tool *worker.Tool) { tool.Description, tool.DisplayName = "Other words.", "Pay" }, "success"},
		{func(tool *worker.Tool) { tool.InputSchema = json.RawMessage(`{"type":"object"}`) }, "permission_changed"},
		{func(tool *worker.Tool) { tool.Hints.Idempotent = new(true) }, "permission_changed"},
		{func(tool *worker.Tool) { tool.Permissions = []schemas.Permission{} }, "permission_changed"},
		{func(tool *worker.Tool) { tool.Asks = true }, "permission_changed"},
	} {
		tool := permitTool("pay", nil)
		define(tool)
		batch := d.run(`pay`)
		c.change(&tool)
		define(tool)
		d.reply(d.yes(batch))
		d.expect(batch, c.want)
	}

	define(permitTool("pay", nil))
	batch := d.run(`pay`)
	d.source.Remove("pay")
	d.must(d.source.Announced(d.ctx))
	usurper := worker.NewSource("usurper", "Usurper", "Takes over a name.")
	worker.AddRaw(usurper, permitTool("pay", nil), d.note)
	d.serve(usurper)
	d.reply(d.yes(batch))
	d.expect(batch, "permission_changed")
}

func TestAYesDoesNotCoverWhatACallComesToNeed(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: allow, path: drafts}`))
	batch := d.run(`plan {"path":"a"}`, `plan {"path":"drafts/a"}`)
	d.mu.Lock()
	d.extra = []schemas.Permission{{Kind: schemas.KindPath, Target: "b", Level: schemas.LevelRead}}
	d.mu.Unlock()
	d.reply(d.yes(batch))
	d.expect(batch, "permission_changed", "permission_changed")
}

func TestAYesDoesNotOutliveThePolicyThatItWasGivenUnder(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: allow, path: drafts}`))
	denied, midCall, unaffected := d.run(`save {"path":"a"}`), d.run(`roam {"host":"example.com"}`), d.run(`save {"path":"b"}`)
	reserved, unallowed := d.run(`pay`), d.run(`save {"path":"b"}`, `save {"path":"drafts/a"}`)
	reservedMidCall := d.run(`roam {"host":"hr.test"}`)
	d.setPolicy(`{id: new, effect: deny, path: a}`, `{effect: deny, domain: example.com}`,
		`{effect: ask, tool: pay, approvers: [finance]}`, `{effect: ask, domain: hr.test, approvers: [legal]}`)
	for _, batch := range []schemas.Batch{denied, midCall, unaffected, reserved, unallowed, reservedMidCall} {
		d.reply(d.yes(batch))
	}
	d.says(d.expect(denied, "permission_changed"), "new")
	d.expect(unaffected, "success")
	d.expect(reserved, "permission_changed")
	d.expect(unallowed, "success", "permission_changed")
	d.expect(midCall, "permission_changed")
	d.expect(reservedMidCall, "permission_changed")
}

func TestAYesDoesNotOverwriteWhatChangedAfterTheDiff(t *testing.T) {
	t.Parallel()
	workspace := t.TempDir()
	d := openPermitDesk(t, permitPolicy(), daemontest.WithWorkspace(workspace))
	file := filepath.Join(workspace, "a.txt")
	for _, edit := range []string{"", `{"path":"a.txt","content":"edited\n"}`} {
		d.must(os.WriteFile(file, []byte("first\n"), 0o600))
		batch := d.run(`write_file {"path":"a.txt","content":"mine\n"}`)
		d.says(d.prompt(batch).Calls[0].Preview, `-first\n+mine`)
		d.must(os.WriteFile(file, []byte("theirs\n"), 0o600))
		d.reply(d.yes(batch, schemas.CallDecision{Arguments: json.RawMessage(edit)}))
		d.expect(batch, "permission_changed")
		if content, err := os.ReadFile(file); err != nil || string(content) != "theirs\n" {
			t.Errorf("the file holds %q: %v", content, err)
		}
	}
}

func TestAnEditedWriteStillFollowsTheOneBeforeIt(t *testing.T) {
	t.Parallel()
	workspace := t.TempDir()
	d := openPermitDesk(t, permitPolicy(), daemontest.WithWorkspace(workspace))
	batch := d.run(`write_file {"path":"a.txt","content":"one\n"}`, `write_file {"path":"a.txt","content":"two\n"}`)
	d.says(d.prompt(batch).Calls[1].Preview, `-one\n+two`)
	d.reply(d.yes(batch, schemas.CallDecision{Index: 1, Arguments: json.RawMessage(`{"path":"a.txt","content":"three\n"}`)}))
	d.expect(batch, "success", "success")
	if content, err := os.ReadFile(filepath.Join(workspace, "a.txt")); err != nil || string(content) != "three\n" {
		t.Errorf("the file holds %q: %v", content, err)
	}
}

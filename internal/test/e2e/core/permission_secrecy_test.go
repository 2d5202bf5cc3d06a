package core

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

const permitMarker = "marker-5e1f0c9a7b3d4e68"

// leaks reports whether data holds the marker, as it is or in an encoding that JSON or the store might use.
func (d *permitDesk) leaks(data []byte) bool {
	spellings := []string{permitMarker, hex.EncodeToString([]byte(permitMarker))}
	for shift := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(permitMarker[shift:shift+18])))
	}
	for _, spelling := range spellings {
		if bytes.Contains(data, []byte(spelling)) {
			return true
		}
	}
	return false
}

func (d *permitDesk) checkDataFolder() {
	d.t.Helper()
	var stored []byte
	d.must(filepath.WalkDir(d.DataDir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // a folder, or a file that the store has just removed
		if stored = append(stored, data...); d.leaks(data) {
			d.t.Errorf("the secret is in %s", path)
		}
		return nil
	}))
	if !bytes.Contains(stored, []byte("an-argument")) {
		d.t.Error("not even the arguments can be found in the data folder, so this search proves nothing")
	}
}

func TestExtensionsReachTheToolAndNothingElse(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy()+"sources:\n  - {id: desk, extensions: [token, own]}\n", daemontest.WithEnv("TOOLBUS_LOG_LEVEL=debug"))
	worker.AddRaw(d.source, permitTool("slip", []schemas.Permission{}), func(_ context.Context, call *worker.Call) (schemas.Answer, error) {
		return schemas.Answer{}, fmt.Errorf("the bank refused %s", call.Extensions["token"])
	})
	d.must(d.source.Announced(d.ctx))
	observer := d.Conn(schemas.RoleObserver)
	live, err := observer.SubscribeSync("toolbus.>")
	d.must(err)
	d.must(observer.Flush())

	secret := func(which string) json.RawMessage { return json.RawMessage(`"` + permitMarker + which + `"`) }
	request := d.request(`pay {"tag":"an-argument"}`, `plan {"path":"a"}`, `slip`)
	request.BatchID, request.Extensions = "b", schemas.Extensions{"token": secret("old"), "other": secret("other")}
	request.Calls[1].Extensions = schemas.Extensions{"own": secret("own")}
	batch := d.send(request)
	seen := []any{batch, d.prompt(batch)}
	d.checkDataFolder()

	request.Extensions["token"] = secret("new")
	seen = append(seen, d.send(request))
	d.Restart()
	seen = append(seen, d.reply(d.yes(batch)), d.expect(batch, "success", "success", "internal"))
	want := []schemas.Extensions{{"token": secret("new")}, {"token": secret("new"), "own": secret("own")}}
	for i, call := range d.ran(batch) {
		if d.asJSON(call.Extensions) != d.asJSON(want[i]) {
			t.Errorf("call %d got %s", i, d.asJSON(call.Extensions))
		}
	}

	request.Principal = "another"
	_, conflict := d.agent.Run(d.ctx, request)
	d.refused(conflict, schemas.CodeConflict)
	for _, bad := range []string{`"%s"`, `{"token":"%s"`, `{"token":%s}`, `{"token":"%s","token":1},"typo":1`} {
		reply, err := d.Conn(schemas.RoleAgent).RequestWithContext(d.ctx, "toolbus.request.agent.run",
			fmt.Appendf(nil, `{"session_id":"s","batch_id":"c","calls":[],"extensions":`+bad+`}`, permitMarker))
		d.must(err)
		d.says(string(reply.Data), "invalid_request")
		seen = append(seen, string(reply.Data))
	}
	d.WaitLog("the bank refused")
	seen = append(seen, conflict, d.events(schemas.EventsRequest{}), d.record(batch), d.MustCLI("audit", "--json"))
	for heard := false; ; heard = true {
		if waiting, _, _ := live.Pending(); waiting == 0 && heard {
			break
		}
		msg, err := live.NextMsgWithContext(d.ctx)
		d.must(err)
		seen = append(seen, string(msg.Data))
	}
	d.Stop()
	for _, value := range append(seen, d.Log()) {
		if text := d.asJSON(value); d.leaks([]byte(text)) {
			t.Errorf("the secret is in %s", text)
		}
	}
	d.checkDataFolder()
}

func TestAnAgentSeesNothingOfAnothersWork(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	conn := d.Connect(d.AddIdentity("other", schemas.RoleAgent))
	other := d.agentOn(conn)
	live, err := conn.SubscribeSync("toolbus.event.>")
	d.must(err)
	d.must(conn.Flush())

	large := d.run(`free {"tag":"` + strings.Repeat("private ", 40_000) + `"}`)
	ref := d.expect(large, "success")[0].Ref
	if _, err := d.agent.FullResult(d.ctx, "s", ref); err != nil {
		t.Fatalf("its own agent cannot read %q: %v", ref, err)
	}
	request := d.request(`free {"tag":"private"}`, `pay`)
	request.Calls[0].Background, request.OnDenial = true, schemas.OnDenialCall
	waiting := d.send(request)
	d.remember(d.run(`save {"path":"private"}`), schemas.RememberSession)
	updates, err := d.agent.Updates(d.ctx, schemas.UpdatesRequest{SessionID: "s", WaitMS: 60_000})
	if err != nil || len(updates.Jobs) != 1 {
		t.Fatalf("%+v, %v", updates, err)
	}
	job := updates.Jobs[0].JobID

	_, err = other.Get(d.ctx, schemas.GetRequest{SessionID: "s", BatchID: large.BatchID})
	d.refused(err, schemas.CodeNotFound)
	_, err = other.Get(d.ctx, schemas.GetRequest{JobID: job})
	d.refused(err, schemas.CodeNotFound)
	_, err = other.Cancel(d.ctx, schemas.CancelRequest{JobID: job})
	d.refused(err, schemas.CodeNotFound)
	_, err = other.FullResult(d.ctx, "s", ref)
	d.refused(err, schemas.CodeNotFound)
	_, err = d.agent.FullResult(d.ctx, "another session", ref)
	d.refused(err, schemas.CodeNotFound)
	_, err = other.Cancel(d.ctx, schemas.CancelRequest{SessionID: "s", BatchID: waiting.BatchID})
	d.must(err)
	ended, err := other.End(d.ctx, "s")
	if err != nil || ended.CancelledBatches+ended.RevokedGrants > 0 {
		t.Errorf("ending its own session: %+v, %v", ended, err)
	}
	d.prompt(waiting)

	read, err := other.Run(d.ctx, d.request(`read_result {"ref":"`+ref+`"}`))
	d.must(err)
	updates, err = other.Updates(d.ctx, schemas.UpdatesRequest{SessionID: "s"})
	d.must(err)
	seen := []any{read, updates}
	for _, request := range []schemas.EventsRequest{{}, {SessionID: "s"}, {SessionID: "s", BatchID: large.BatchID}, {Agent: "agent"}, {Agent: "*"}} {
		for event, err := range other.Events(d.ctx, request) {
			seen = append(seen, event, err)
		}
	}
	if text := d.asJSON(seen); strings.Contains(text, "private") || strings.Contains(text, `"agent":"agent"`) {
		t.Errorf("it sees %.2000s", text)
	}
	if first, err := live.NextMsgWithContext(d.ctx); err != nil || !strings.HasPrefix(first.Subject, "toolbus.event.other.") {
		t.Errorf("it first heard %+v: %v", first, err)
	}
}

func TestScopesLimitAgentsAndApprovers(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	narrow := d.agentOn(d.Connect(d.AddIdentity("narrow", schemas.RoleAgent, "elsewhere")))
	if batch, err := narrow.Run(d.ctx, d.request(`free`)); err != nil || batch.Results[0].Error == nil || len(d.ran(batch)) > 0 {
		t.Errorf("an agent used a source beyond its scope: %+v, %v", batch, err)
	}
	if tools, err := narrow.Tools(d.ctx, schemas.ToolsRequest{All: true}); err != nil || strings.Contains(d.asJSON(tools), `"pay"`) {
		t.Errorf("an agent is told of a source beyond its scope: %s, %v", d.asJSON(tools), err)
	}

	grant := d.remember(d.run(`save {"path":"a"}`), schemas.RememberAlways)[0]
	ref := d.expect(d.run(`free {"tag":"`+strings.Repeat("long ", 60_000)+`"}`), "success")[0].Ref
	batch := d.run(`pay`)
	outsider := d.addApprover("outsider", "narrow")
	_, err := outsider.Reply(d.ctx, d.yes(batch))
	d.refused(err, schemas.CodeNotFound)
	_, err = outsider.Revoke(d.ctx, grant.ID)
	d.refused(err, schemas.CodeNotFound)
	_, err = outsider.FullResult(d.ctx, ref)
	d.refused(err, schemas.CodeNotFound)
	if explanation, err := outsider.Explain(d.ctx, schemas.ExplainRequest{Agent: "agent", Name: "pay"}); err == nil {
		t.Errorf("explained another's call: %+v", explanation)
	}
	var seen []any
	for _, name := range []string{"", "agent"} {
		prompts, _ := outsider.Pending(d.ctx, schemas.PendingRequest{Agent: name}) // a refusal shows nothing either
		grants, _ := outsider.Grants(d.ctx, schemas.GrantsRequest{Agent: name})
		seen = append(seen, prompts, grants)
		for record, err := range outsider.Batches(d.ctx, schemas.BatchesRequest{Agent: name}) {
			seen = append(seen, record, err)
		}
		for event, err := range outsider.Events(d.ctx, schemas.EventsRequest{Agent: name}) {
			seen = append(seen, event, err)
		}
	}
	if d.says(seen, `"agent":"narrow"`); strings.Contains(d.asJSON(seen), `"agent":"agent"`) {
		t.Errorf("an approver sees beyond its scope: %.2000s", d.asJSON(seen))
	}
	_, err = d.addApprover("insider", "agent").Reply(d.ctx, d.yes(batch))
	d.must(err)
	d.expect(batch, "success")
}

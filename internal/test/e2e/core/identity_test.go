package core

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// A verbCaller sends verbs as one identity.
type verbCaller struct {
	t    *testing.T
	nc   *nats.Conn
	name string
}

func callerOf(t *testing.T, d *daemontest.Daemon, login daemontest.Login) verbCaller {
	t.Helper()
	return verbCaller{t, d.Connect(login), login.Name}
}

func defaultCaller(t *testing.T, d *daemontest.Daemon, role schemas.Role) verbCaller {
	t.Helper()
	return verbCaller{t, d.Conn(role), string(role)}
}

// sendVerb repeats a request for as long as clients may, and returns its reply or its refusal's code.
func sendVerb[Request, Reply any](c verbCaller, verb bus.Verb[Request, Reply], request Request) (reply Reply, code schemas.Code) {
	c.t.Helper()
	daemontest.Eventually(c.t, "an answer to "+verb.Name, func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
		defer cancel()
		var err error
		if reply, err = verb.Call(ctx, c.nc, c.name, request); err == nil {
			code = ""
		} else {
			code = bus.Refusal(err).Code
		}
		return code != schemas.CodeOverloaded
	})
	return reply, code
}

func mustVerb[Request, Reply any](c verbCaller, verb bus.Verb[Request, Reply], request Request) Reply {
	c.t.Helper()
	reply, code := sendVerb(c, verb, request)
	if code != "" {
		c.t.Fatalf("%s as %s: %s", verb.Name, c.name, code)
	}
	return reply
}

func writeThatAsks(batch string) schemas.RunRequest {
	return schemas.RunRequest{SessionID: "s", BatchID: batch, ReturnOn: schemas.ReturnOnPermission, Calls: []schemas.Call{
		{Name: "write_file", Arguments: json.RawMessage(`{"path": "` + batch + `.txt", "content": "hi"}`)},
	}}
}

func TestTheManualsIdentityCommands(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	printed := operatorShell(t, t.TempDir(), d.ClientEnv(), operationsScript(t, "identity add"))
	d.Restart()
	var connected []bool
	for line := range strings.Lines(printed) {
		if url, ok := strings.CutPrefix(strings.TrimSpace(line), "TOOLBUS_URL="); ok {
			_, err := d.Dial(daemontest.Login{URL: url})
			connected = append(connected, err == nil)
		}
	}
	if !slices.Equal(connected, []bool{false, true, true, true}) || d.Token(schemas.RoleWorker) != "" {
		t.Errorf("the printed URLs work: %v\n%s", connected, printed)
	}
}

func TestRotatingAndRemovingShutOutNATSAndHTTPAtOnce(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	admin, login := defaultCaller(t, d, schemas.RoleAdmin), d.AddIdentity("bot", schemas.RoleAgent)
	for _, action := range []schemas.IdentityAction{schemas.IdentityRotate, schemas.IdentityRemove} {
		live := d.Connect(login, nats.NoReconnect())
		if got := statusWithToken(t, http.DefaultClient, d.HTTP, login.Token); got != http.StatusOK {
			t.Errorf("before %s: %d", action, got)
		}
		changed := mustVerb(admin, bus.Identity, schemas.IdentityRequest{Action: action, Name: "bot"})
		_, err := d.Dial(login)
		if got := statusWithToken(t, http.DefaultClient, d.HTTP, login.Token); got != http.StatusUnauthorized || !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("after %s: HTTP %d, NATS %v", action, got, err)
		}
		daemontest.Eventually(t, "the live connection to close", live.IsClosed)
		login = d.Login("bot", changed.Token)
	}
}

func TestAnAdminThatRotatesItselfHearsItsNewToken(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	old := d.Connect(d.AddIdentity("root", schemas.RoleAdmin), nats.NoReconnect())
	rotated := mustVerb(verbCaller{t, old, "root"}, bus.Identity, schemas.IdentityRequest{Action: schemas.IdentityRotate, Name: "root"})
	renewed := callerOf(t, d, d.Login("root", rotated.Token))
	daemontest.Eventually(t, "the old connection to close", old.IsClosed)
	mustVerb(renewed, bus.Identity, schemas.IdentityRequest{Action: schemas.IdentityList})
}

func TestScopesBindEachRole(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()))
	mine := callerOf(t, d, d.AddIdentity("mine", schemas.RoleAgent, "workspace"))
	other := defaultCaller(t, d, schemas.RoleAgent)
	desk := callerOf(t, d, d.AddIdentity("desk", schemas.RoleApprover, "mine"))
	mustVerb(mine, bus.Run, writeThatAsks("mine"))
	foreign := mustVerb(other, bus.Run, writeThatAsks("other")).PromptIDs[0]

	if got := mustVerb(desk, bus.Pending, schemas.PendingRequest{}).Prompts; len(got) != 1 || got[0].Agent != "mine" {
		t.Errorf("the approver sees the prompts %+v", got)
	}
	if got := mustVerb(desk, bus.Batches, schemas.BatchesRequest{}).Batches; len(got) != 1 || got[0].Agent != "mine" {
		t.Errorf("the approver sees the batches %+v", got)
	}
	if got, _ := sendVerb(desk, bus.QueryEvents, schemas.EventsRequest{Agent: "agent"}); len(got.Events) > 0 {
		t.Errorf("the approver sees the events %+v", got)
	}
	if _, code := sendVerb(desk, bus.Reply, schemas.ReplyRequest{PromptID: foreign, Decision: schemas.DecisionAllow}); code == "" {
		t.Error("the approver answered a prompt outside its scope")
	}
	if _, code := sendVerb(mine, bus.Get, schemas.GetRequest{SessionID: "s", BatchID: "other"}); code != schemas.CodeNotFound {
		t.Errorf("getting another agent's batch: %q", code)
	}

	narrow := callerOf(t, d, d.AddIdentity("narrow", schemas.RoleAgent, "billing"))
	if got := mustVerb(narrow, bus.Run, writeThatAsks("narrow")).Results; len(got) != 1 || got[0].Error == nil || got[0].Error.Code != schemas.CodeNotFound {
		t.Errorf("calling a source outside the scope: %+v", got)
	}
	billing := callerOf(t, d, d.AddIdentity("billing", schemas.RoleWorker, "billing"))
	for source, want := range map[string]schemas.Code{"billing": "", "payroll": schemas.CodeForbidden} {
		_, code := sendVerb(billing, bus.Announce, schemas.Announcement{Instance: source, Source: schemas.Source{
			ID: source, Name: source, Description: "Pays.",
			Tools: []schemas.Tool{{Name: "pay", Description: "Pays.", InputSchema: json.RawMessage(`{"type": "object"}`)}},
		}})
		if code != want {
			t.Errorf("announcing %s: %q", source, code)
		}
	}
}

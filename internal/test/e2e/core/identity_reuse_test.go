package core

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestANewAgentInheritsNothingFromItsNamesake(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	started, release := make(chan struct{}), make(chan struct{})
	worker.AddRaw(d.source, permitTool("slow", []schemas.Permission{}), func(context.Context, *worker.Call) (schemas.Answer, error) {
		close(started)
		<-release
		return schemas.Answer{Output: json.RawMessage(`"private"`)}, nil
	})
	d.must(d.source.Announced(d.ctx))
	d.agent = d.agentOn(d.Connect(d.AddIdentity("bot", schemas.RoleAgent)))
	large := d.run(`free {"tag":"` + strings.Repeat("private ", 40_000) + `"}`)
	ref := d.expect(large, "success")[0].Ref
	d.remember(d.run(`save {"path":"a"}`), schemas.RememberAlways)
	background := d.request(`slow`)
	background.Calls[0].Background = true
	job := d.send(background).Results[0].JobID
	<-started
	parked := d.run(`pay {"tag":"private"}`)

	d.MustCLI("identity", "remove", "bot")
	if waiting, err := d.approver.Pending(d.ctx, schemas.PendingRequest{}); err != nil || len(waiting) > 0 {
		t.Errorf("after the removal, these wait: %+v (%v)", waiting, err)
	}
	conn := d.Connect(d.AddIdentity("bot", schemas.RoleAgent))
	d.agent = d.agentOn(conn)
	live, err := conn.SubscribeSync("toolbus.event.>")
	d.must(err)
	d.must(conn.Flush())
	close(release)
	daemontest.Eventually(t, "the old job to end", func() bool {
		events := mustVerb(defaultCaller(t, d.Daemon, schemas.RoleObserver), bus.QueryEvents, schemas.EventsRequest{Types: []schemas.EventType{schemas.EventJobCompleted}})
		return len(events.Events) == 1
	})

	_, err = d.approver.Reply(d.ctx, d.yes(parked))
	d.refused(err, schemas.CodeConflict)
	_, err = d.agent.Get(d.ctx, schemas.GetRequest{SessionID: "s", BatchID: large.BatchID})
	d.refused(err, schemas.CodeNotFound)
	_, err = d.agent.Get(d.ctx, schemas.GetRequest{JobID: job})
	d.refused(err, schemas.CodeNotFound)
	_, err = d.agent.FullResult(d.ctx, "s", ref)
	d.refused(err, schemas.CodeNotFound)
	updates, err := d.agent.Updates(d.ctx, schemas.UpdatesRequest{SessionID: "s"})
	if events := d.events(schemas.EventsRequest{}); err != nil || len(events)+len(updates.Jobs)+len(d.ran(parked)) > 0 {
		t.Fatalf("%d events, the jobs %+v (%v), and %d calls that ran", len(events), updates.Jobs, err, len(d.ran(parked)))
	}

	// The old agent's ids are free, and what the new one does with them is its own.
	again := d.request(`free {"tag":"new"}`)
	again.BatchID = large.BatchID
	d.says(d.send(again), `"tag":"new"`)
	first, err := live.NextMsgWithContext(d.ctx)
	d.must(err)
	d.says(first.Subject, "batch.accepted")
	if events := d.events(schemas.EventsRequest{SessionID: "s", BatchID: again.BatchID}); len(events) != 4 {
		t.Errorf("the new batch has the events %s", d.asJSON(events))
	}
	d.expect(d.run(`read_result {"ref":"`+ref+`"}`), "not_found")
	d.expect(d.run(`job_result {"job_id":"`+job+`"}`), "not_found")
	d.prompt(d.run(`save {"path":"a"}`))
	own := d.expect(d.run(`free {"tag":"`+strings.Repeat("its own ", 40_000)+`"}`), "success")[0].Ref
	d.expect(d.run(`read_result {"ref":"`+own+`"}`), "success")

	history := mustVerb(defaultCaller(t, d.Daemon, schemas.RoleObserver), bus.Batches, schemas.BatchesRequest{Agent: "bot", SessionID: "s", BatchID: large.BatchID, Brief: true})
	if got := history.Batches; len(got) != 2 || got[0].AgentGeneration != 1 || got[1].AgentGeneration != 0 {
		t.Errorf("an observer sees %s", d.asJSON(got))
	}
}

func TestANewWorkerInheritsNoSourceApprovalOrGrant(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	offer := schemas.Announcement{Instance: "i", Source: schemas.Source{ID: "bank", Name: "Bank", Description: "Pays.", Tools: []schemas.Tool{permitTool("wire", nil)}}}
	old := callerOf(t, d.Daemon, d.AddIdentity("bank", schemas.RoleWorker))
	mustVerb(old, bus.Announce, offer)
	waiting, granting := d.request(`wire`), d.run(`wire`)
	waiting.Principal = "another"
	parked := d.send(waiting)
	d.remember(granting, schemas.RememberAlways)
	mustVerb(old, bus.Withdraw, schemas.Withdrawal{Instance: "i"})

	d.MustCLI("identity", "remove", "bank")
	heir := callerOf(t, d.Daemon, d.AddIdentity("bank", schemas.RoleWorker))
	offer.Instance = "j"
	if _, code := sendVerb(heir, bus.Announce, offer); code != schemas.CodeForbidden {
		t.Fatalf("announcing the removed worker's source: %q", code)
	}
	d.MustCLI("forget", "bank")
	mustVerb(heir, bus.Announce, offer)
	d.reply(d.yes(parked))
	d.expect(parked, "permission_changed")
	d.prompt(d.run(`wire`))
}

func TestAScopeChangesInPlace(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	login := d.AddIdentity("bot", schemas.RoleAgent, "desk")
	// An MCP client's session and calls last only as long as its connection, so an update must not close that.
	d.agent = d.agentOn(d.Connect(login, nats.NoReconnect()))
	done := d.run(`free`)
	d.remember(d.run(`save {"path":"a"}`), schemas.RememberAlways)
	parked := d.run(`pay`)

	d.says(d.MustCLI("identity", "update", "bot", "--scope", "desk,mail"), "mail")
	d.reply(d.yes(parked))
	d.expect(parked, "success")
	d.expect(done, "success")
	d.expect(d.run(`save {"path":"a"}`), "success")

	d.MustCLI("identity", "update", "bot", "--scope", "mail")
	d.Restart()
	d.agent = d.agentOn(d.Connect(login))
	d.says(d.run(`free`), "not_found")
	d.says(d.CLI("identity", "update", "bot").Stderr, "scope is required")

	live := d.Connect(login, nats.NoReconnect())
	d.MustCLI("identity", "update", "bot", "--scope", "desk")
	d.MustCLI("identity", "remove", "bot")
	daemontest.Eventually(t, "a connection from before the update to close", live.IsClosed)
}

func TestANarrowedObserverHearsNoMore(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	conn := d.Connect(d.AddIdentity("watcher", schemas.RoleObserver))
	live, err := conn.SubscribeSync("toolbus.event.>")
	d.must(err)
	d.MustCLI("identity", "update", "watcher", "--scope", "bot")
	daemontest.Eventually(t, "the observer to come back", func() bool { return conn.Stats().Reconnects > 0 && conn.Flush() == nil })
	d.run(`free`)
	d.agent = d.agentOn(d.Connect(d.AddIdentity("bot", schemas.RoleAgent)))
	d.run(`free`)
	first, err := live.NextMsgWithContext(d.ctx)
	d.must(err)
	d.says(first.Subject, "toolbus.event.bot.")
}

func TestANarrowedWorkerGetsNoMoreCalls(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	parked := d.run(`pay`)
	d.MustCLI("identity", "update", "worker", "--scope", "mail")
	d.reply(d.yes(parked))
	d.expect(parked, "unavailable")
}

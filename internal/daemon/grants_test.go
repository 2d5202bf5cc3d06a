package daemon_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

func (f *fixture) allowAlways(promptID string) {
	must(f.approver.Reply(f.ctx, schemas.ReplyRequest{PromptID: promptID, Decision: schemas.DecisionAllow, Remember: schemas.RememberAlways}))
}

func TestAGrantReleasesAPromptThatOpensAfterIt(t *testing.T) {
	f := newFixture(t)
	w := f.plainWorker("one", schemas.Tool{Name: "slow", Plans: true})
	plans := make(chan *nats.Msg, 100)
	must(w.nc.ChanSubscribe(bus.FamilyCall.Subject("worker", "one", bus.CallPlan), plans))
	must(0, w.nc.Flush())

	// The first call is checked at once, but the prompt waits for the second's plan.
	late := batchOf("late", call("post", `{"n":1}`), call("slow", `{}`))
	f.submit(late)
	plan := receive(f, plans)
	first := batchOf("first", call("post", `{"n":0}`))
	f.allowAlways(f.prompted(first))
	wantEnds(t, f.run(first), "success 1")
	w.answer(plan, `{"error":{"code":"jammed","message":"It is jammed."}}`)
	wantEnds(t, f.run(late), "success 1", "error jammed 0")
}

func TestANewAgentHasNoneOfTheGrantsOfItsName(t *testing.T) {
	f := newFixture(t)
	f.add(worker.Tool{Name: "mail"}, nil)
	f.announced()
	admin := f.Conn(schemas.RoleAdmin)
	join := func() { f.agent = must(agent.New(f.Connect(f.AddIdentity("cook", schemas.RoleAgent, "kitchen")))) }
	wantGrants := func(want int) {
		t.Helper()
		if grants := must(f.approver.Grants(f.ctx, schemas.GrantsRequest{})); len(grants) != want {
			t.Fatalf("the grants are %+v, want %d", grants, want)
		}
	}
	f.allowAlways(f.prompted(batchOf("another agent's", call("post", `{}`))))
	join()
	f.allowAlways(f.prompted(batchOf("before", call("post", `{}`))))
	answeredLate := f.prompted(batchOf("late", call("mail", `{}`)))
	_, err := bus.Identity.Call(f.ctx, admin, "admin", schemas.IdentityRequest{Action: schemas.IdentityAdd, Name: "cook", Role: schemas.RoleAgent, Scope: []string{"kitchen"}})
	wantCode(t, err, schemas.CodeConflict)
	wantGrants(2)

	must(bus.Identity.Call(f.ctx, admin, "admin", schemas.IdentityRequest{Action: schemas.IdentityRemove, Name: "cook"}))
	wantGrants(1)
	_, err = f.approver.Reply(f.ctx, schemas.ReplyRequest{PromptID: answeredLate, Decision: schemas.DecisionAllow, Remember: schemas.RememberAlways})
	wantCode(t, err, schemas.CodeConflict)
	join()
	wantGrants(1)
	f.prompted(batchOf("after", call("post", `{}`)))
}

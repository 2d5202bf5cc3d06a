package daemon_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestApprovingAndResendingAcrossRestartsRunsOnce(t *testing.T) {
	f := newFixture(t)
	request := batchOf("b", call("post", `{"line":1,"to":"notes"}`), call("post", `{"card":1}`))
	promptID := f.prompted(request)
	f.Restart()
	if pending := must(f.approver.Pending(f.ctx, schemas.PendingRequest{})); len(pending) != 1 || pending[0].PromptID != promptID {
		t.Fatalf("after kill -9, the prompts are %+v", pending)
	}
	wantCode(t, f.allow(promptID), "")
	wantCode(t, f.allow(promptID), "")
	first := f.run(request)
	wantEnds(t, first, "success 1", "success 1")

	f.Restart()
	wantCode(t, f.allow(promptID), "")
	_, err := f.approver.Reply(f.ctx, schemas.ReplyRequest{PromptID: promptID, Decision: schemas.DecisionDeny})
	wantCode(t, err, schemas.CodeConflict)
	respelt := batchOf("b", call("post", `"{ \"to\": \"notes\", \"line\": 1 }"`), call("post", `{"card":1}`))
	if again := f.run(respelt); !reflect.DeepEqual(again, first) {
		t.Errorf("the resend got %+v, want %+v", again, first)
	}
	f.wantStarts(`post{"line":1,"to":"notes"}`, `post{"card":1}`)
}

func TestAnotherBatchUnderTheSameIDIsAConflict(t *testing.T) {
	f := newFixture(t)
	f.run(batchOf("b", call("echo", `{"kg":1.10}`)))
	otherPrincipal := batchOf("b", call("echo", `{"kg":1.10}`))
	otherPrincipal.Principal = "someone"
	for _, request := range []schemas.RunRequest{
		batchOf("b", call("echo", `{"kg":1.1}`)), batchOf("b", call("hold", `{"kg":1.10}`)), batchOf("b"), otherPrincipal,
	} {
		_, err := f.agent.Run(f.ctx, request)
		wantCode(t, err, schemas.CodeConflict)
	}
	f.wantStarts(`echo{"kg":1.10}`)
}

func TestOneDenialDeniesAllUnlessAskedOtherwise(t *testing.T) {
	f := newFixture(t)
	denySecond := func(promptID string) {
		must(f.approver.Reply(f.ctx, schemas.ReplyRequest{PromptID: promptID, Decision: schemas.DecisionAllow, Calls: []schemas.CallDecision{
			{Index: 1, Decision: schemas.DecisionDeny, Reason: "wrong address"},
		}}))
	}
	request := batchOf("all", call("post", `{"n":0}`), call("post", `{"n":1}`), call("post", `{"n":2}`), call("hold", `{}`))
	denySecond(f.prompted(request))
	const denied = "denied permission_denied 0"
	batch := f.run(request)
	wantEnds(t, batch, denied, denied, denied, denied)
	for _, result := range batch.Results {
		if !strings.Contains(result.Error.Message, "wrong address") {
			t.Errorf("%q lacks the reason", result.Error.Message)
		}
	}
	f.wantStarts()

	request.BatchID, request.OnDenial = "call", schemas.OnDenialCall
	promptID := f.prompted(request)
	receive(f, f.held)
	if pending := must(f.approver.Pending(f.ctx, schemas.PendingRequest{})); len(pending) != 1 || len(pending[0].Calls) != 3 {
		t.Fatalf("the prompts are %+v, want one of three calls", pending)
	}
	denySecond(promptID)
	close(f.release)
	wantEnds(t, f.run(request), "success 1", denied, "success 1", "success 1")
	f.wantStarts(`post{"n":0}`, `post{"n":2}`, `hold{}`)
}

func TestCancelWithdrawsThePromptAndALateYesRunsNothing(t *testing.T) {
	f := newFixture(t)
	request := batchOf("b", call("post", `{}`), call("echo", `{}`))
	promptID := f.prompted(request)
	wantEnds(t, must(f.agent.Cancel(f.ctx, schemas.CancelRequest{SessionID: "s", BatchID: "b"})), "cancelled cancelled 0", "cancelled cancelled 0")
	if pending := must(f.approver.Pending(f.ctx, schemas.PendingRequest{})); len(pending) != 0 {
		t.Errorf("still waiting: %+v", pending)
	}
	wantCode(t, f.allow(promptID), schemas.CodeConflict)
	f.wantStarts()
}

func TestCancelHoldsWhenItOvertakesItsRun(t *testing.T) {
	f := newFixture(t)
	must(f.agent.Cancel(f.ctx, schemas.CancelRequest{SessionID: "s", BatchID: "whole"}))
	must(f.agent.Cancel(f.ctx, schemas.CancelRequest{SessionID: "s", BatchID: "part", Index: new(1)}))
	_, err := f.agent.Get(f.ctx, schemas.GetRequest{SessionID: "s", BatchID: "whole"})
	wantCode(t, err, schemas.CodeNotFound)
	wantEnds(t, f.run(batchOf("whole", call("echo", `{}`))), "cancelled cancelled 0")
	wantEnds(t, f.run(batchOf("part", call("echo", `{"n":0}`), call("echo", `{"n":1}`))), "success 1", "cancelled cancelled 0")
	f.wantStarts(`echo{"n":0}`)
}

func TestAPromptExpiresWithNobodyWaiting(t *testing.T) {
	f := newFixture(t, daemontest.WithConfig("policy: {expires: 300ms}"))
	live := must(f.agent.Subscribe(f.ctx, "s", "b"))
	request := batchOf("b", call("post", `{}`), call("echo", `{}`))
	promptID := f.prompted(request)
	for receive(f, live).Type != schemas.EventBatchCompleted {
		continue
	}
	wantEnds(t, f.run(request), "denied permission_expired 0", "denied permission_expired 0")
	wantCode(t, f.allow(promptID), schemas.CodeConflict)
}

func TestAWaitingBatchHoldsNoSlot(t *testing.T) {
	f := newFixture(t, daemontest.WithEnv("TOOLBUS_POOL_SIZE=1"))
	f.prompted(batchOf("waits", call("post", `{}`), call("echo", `{}`)))
	wantEnds(t, f.run(batchOf("runs", call("echo", `{}`), call("echo", `{}`))), "success 1", "success 1")
}

package daemon_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestCallsRunTogetherUnlessTheyShareAClass(t *testing.T) {
	f := newFixture(t)
	var next atomic.Int64
	f.add(worker.Tool{Name: "ledger", Permissions: needsNothing, Hints: schemas.Hints{ConcurrencyClass: "books"}},
		func(ctx context.Context, call *worker.Call) error {
			if !next.CompareAndSwap(int64(call.Index), -1) {
				return schemas.Errorf("out_of_order", "call %d", call.Index)
			}
			defer next.Store(int64(call.Index + 1))
			return f.hold(ctx, call)
		})
	f.announced()
	request := batchOf("b", call("ledger", `{}`), call("ledger", `{}`), call("ledger", `{}`), call("hold", `{}`), call("hold", `{}`))
	f.submit(request)
	for range 3 {
		receive(f, f.held)
	}
	f.wantStarts(`ledger{}`, `hold{}`, `hold{}`)
	close(f.release)
	wantEnds(t, f.run(request), "success 1", "success 1", "success 1", "success 1", "success 1")
}

func TestTimeoutAndCancelReachTheTool(t *testing.T) {
	f := newFixture(t)
	f.add(worker.Tool{Name: "finisher", Permissions: needsNothing}, func(ctx context.Context, call *worker.Call) error {
		_ = f.hold(ctx, call)
		return nil
	})
	f.announced()
	short := call("hold", `{}`)
	// The clock runs while the start is stored, and a call that is overdue by then ends unrun, so it gets more and more time.
	for short.TimeoutMS = 500; len(f.held) == 0; short.TimeoutMS *= 4 {
		wantEnds(t, f.run(batchOf(fmt.Sprint("timeout", short.TimeoutMS), short)), "timeout timeout 1")
	}
	receive(f, f.held)

	request := batchOf("cancel", call("hold", `{}`), call("finisher", `{}`))
	f.submit(request)
	receive(f, f.held)
	receive(f, f.held)
	must(f.agent.Cancel(f.ctx, schemas.CancelRequest{SessionID: "s", BatchID: "cancel"}))
	wantEnds(t, f.run(request), "cancelled cancelled 1", "success 1")
}

func TestASilentToolIsUnknownAndWhatFollowsIsSkipped(t *testing.T) {
	f := newFixture(t)
	f.plainWorker("one", schemas.Tool{Name: "pay", TimeoutMS: new(int64(50))},
		schemas.Tool{Name: "look", TimeoutMS: new(int64(50)), Hints: schemas.Hints{ReadOnly: new(true)}})
	batch := f.run(batchOf("b", call("look", `{}`), call("pay", `{}`), call("look", `{}`), call("echo", `{}`)))
	wantEnds(t, batch, "timeout timeout 1", "unknown outcome_unknown 1", "cancelled skipped 0", "success 1")
	if message := batch.Results[1].Error.Message; !strings.Contains(message, "check before trying again") {
		t.Errorf("the model is told only %q", message)
	}
}

func TestOnlyASafeCallIsTriedAgainWhenItsWorkerIsLost(t *testing.T) {
	f := newFixture(t)
	tools := []schemas.Tool{{Name: "pay"}, {Name: "set", Hints: schemas.Hints{Idempotent: new(true)}}}
	lost := f.plainWorker("lost", tools...)
	f.submit(batchOf("pay", call("pay", `{}`)))
	f.submit(batchOf("set", call("set", `{}`)))
	receive(f, lost.invoked)
	receive(f, lost.invoked)
	heir := f.plainWorker("heir", tools...)
	lost.nc.Close()
	heir.answer(receive(f, heir.invoked), `{"output":1}`)
	wantEnds(t, f.run(batchOf("set", call("set", `{}`))), "success 2")
	wantEnds(t, f.run(batchOf("pay", call("pay", `{}`))), "unknown outcome_unknown 1")
	if len(heir.invoked) != 0 {
		t.Error("the payment was sent again")
	}
}

func TestARefusedOrUndeliveredCallHasNotStarted(t *testing.T) {
	f := newFixture(t)
	f.plainWorker("gone", schemas.Tool{Name: "pay"}).vanish()
	request := batchOf("b", call("pay", `{}`))
	f.submit(request)
	w := f.plainWorker("busy", schemas.Tool{Name: "pay"})
	w.answer(receive(f, w.invoked), `{"refused":"busy"}`)
	w.answer(receive(f, w.invoked), `{"refused":"expired"}`)
	w.answer(receive(f, w.invoked), `{"output":1}`)
	wantEnds(t, f.run(request), "success 1")

	for answer, want := range map[string]string{
		`{"refused":"unknown_tool"}`:           "error unavailable 0",
		`not JSON`:                             "unknown outcome_unknown 1",
		`{"error":{"code":"disk_full"}}`:       "error disk_full 1",
		"{\"output\":\"not UTF-8: \xff\xfe\"}": "success 1",
	} {
		request.BatchID = want
		f.submit(request)
		w.answer(receive(f, w.invoked), answer)
		wantEnds(t, f.run(request), want)
	}
}

func TestWaitingForASlotHasADeadline(t *testing.T) {
	f := newFixture(t, daemontest.WithEnv("TOOLBUS_POOL_SIZE=1", "TOOLBUS_QUEUE_TIMEOUT=300ms"))
	f.submit(batchOf("first", call("hold", `{}`)))
	receive(f, f.held)
	wantEnds(t, f.run(batchOf("second", call("echo", `{}`))), "error unavailable 0")
	close(f.release)
}

func TestAFloodingAgentDoesNotStarveAnother(t *testing.T) {
	f := newFixture(t, daemontest.WithEnv("TOOLBUS_POOL_SIZE=2", "TOOLBUS_MAX_ACTIVE=40"))
	var err error
	accepted := 0
	for ; err == nil; accepted++ {
		_, err = f.sendRaw(fmt.Sprintf(`{"session_id":"s","batch_id":"%d","wait_ms":0,"calls":[{"name":"hold"}]}`, accepted))
	}
	wantCode(t, err, schemas.CodeOverloaded)
	if accepted--; accepted != 20 {
		t.Errorf("one agent got %d of 40 places, want half", accepted)
	}
	other := must(agent.New(f.Connect(f.AddIdentity("other", schemas.RoleAgent))))
	request := batchOf("b", call("echo", `{}`))
	must(other.Submit(f.ctx, request))
	f.release <- struct{}{}
	wantEnds(t, must(other.Run(f.ctx, request)), "success 1")

	close(f.release)
	for i := range accepted {
		wantEnds(t, f.run(batchOf(fmt.Sprint(i), call("hold", ``))), "success 1")
	}
}

func TestInternalErrorsAreOnlyLogged(t *testing.T) {
	f := newFixture(t)
	f.add(worker.Tool{Name: "leaky", Permissions: needsNothing}, func(_ context.Context, call *worker.Call) error {
		return errors.New("dial ledger-db with " + string(call.Extensions["token"]))
	})
	f.add(worker.Tool{Name: "panicky", Permissions: needsNothing}, func(context.Context, *worker.Call) error { panic("ledger-db") })
	f.announced()
	request := batchOf("b", call("leaky", `{}`), call("panicky", `{}`))
	request.Calls[0].Extensions = schemas.Extensions{"token": json.RawMessage(`"hunter2-hunter2"`)}
	batch := f.run(request)
	wantEnds(t, batch, "error internal 1", "error internal 1")
	shown := string(must(json.Marshal(batch)))
	for event, err := range f.agent.Events(f.ctx, schemas.EventsRequest{}) {
		shown += string(must(event, err).Data)
	}
	f.WaitLog("dial ledger-db")
	if strings.Contains(shown, "ledger-db") || strings.Contains(f.Log(), "hunter2") {
		t.Errorf("something leaked into\n%s\n%s", shown, f.Log())
	}
}

func TestProgressComesBetweenStartAndEnd(t *testing.T) {
	f := newFixture(t)
	f.add(worker.Tool{Name: "chatty", Permissions: needsNothing}, func(_ context.Context, call *worker.Call) error {
		call.Progress("first")
		call.Count(2, 2, "last")
		return nil
	})
	f.announced()
	live := must(f.agent.Subscribe(f.ctx, "s", "b"))
	f.run(batchOf("b", call("chatty", `{}`)))
	for _, want := range []schemas.EventType{
		schemas.EventBatchAccepted, schemas.EventToolStarted, schemas.EventToolProgress, schemas.EventToolProgress,
		schemas.EventToolCompleted, schemas.EventBatchCompleted,
	} {
		if got := receive(f, live).Type; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

package worker_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

const (
	expired = `{"refused":"expired"}`
	unseen  = `{"refused":"expired","unseen":true}`
	busy    = `{"refused":"busy"}`
)

// counter answers with the number of its run, once it is let through.
type counter struct {
	runs atomic.Int32
	gate chan struct{}
}

func (c *counter) run(ctx context.Context, _ *worker.Call, _ none) (int32, error) {
	run := c.runs.Add(1)
	select {
	case <-c.gate:
		return run, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func serveCounter(t *testing.T, options ...worker.Option) (*fakeDaemon, *counter) {
	w, c := newFakeDaemon(t), &counter{gate: make(chan struct{})}
	w.serve(sourceWith("count", c.run), options...)
	return w, c
}

func TestRepeatsOfAnAttemptShareOneRun(t *testing.T) {
	w, c := serveCounter(t)
	call := invocation("k", "count", `{}`)
	first := w.invoke(call)
	call.ResumeOnly = true
	fromAnotherDaemon := w.invoke(call)
	w.settle()
	close(c.gate)
	equal(t, first(), `{"output":1}`)
	equal(t, fromAnotherDaemon(), `{"output":1}`)
	equal(t, w.invoke(call)(), `{"output":1}`)

	w.ack("k")
	call.ResumeOnly = false
	equal(t, w.invoke(call)(), expired)
	call.Attempt = 2
	equal(t, w.invoke(call)(), `{"output":2}`)
}

func TestRefusalsAreRepeatedAfterTheirCauseHasGone(t *testing.T) {
	w, c := serveCounter(t, worker.MaxConcurrency(1))
	running := w.invoke(invocation("running", "count", `{}`))
	refused := invocation("refused", "count", `{}`)
	equal(t, w.invoke(refused)(), busy)
	resumed := invocation("resumed", "count", `{}`)
	resumed.ResumeOnly = true
	equal(t, w.invoke(resumed)(), unseen)
	equal(t, w.invoke(invocation("unknown", "other", `{}`))(), `{"refused":"unknown_tool"}`)
	close(c.gate)
	running()

	equal(t, w.invoke(refused)(), busy)
	resumed.ResumeOnly = false // the first send, arriving late
	equal(t, w.invoke(resumed)(), unseen)
	equal(t, w.invoke(invocation("unknown", "count", `{}`))(), `{"refused":"unknown_tool"}`)
	equal(t, c.runs.Load(), 1)
}

func TestTheSlotIsFreeWhenTheAnswerArrives(t *testing.T) {
	w, c := serveCounter(t, worker.MaxConcurrency(1))
	close(c.gate)
	for i := 1; i <= 200; i++ {
		equal(t, w.call("count", `{}`), fmt.Sprintf(`{"output":%d}`, i))
	}
}

func TestNothingStartsAfterStartBy(t *testing.T) {
	w, c := serveCounter(t)
	late := invocation("k", "count", `{}`)
	late.StartBy = time.Now().Add(-time.Millisecond)
	equal(t, w.invoke(late)(), unseen)
	equal(t, c.runs.Load(), 0)
}

func TestACancelThatOvertakesItsInvokeHolds(t *testing.T) {
	w, c := serveCounter(t)
	w.cancel("k")
	for range 2 {
		equal(t, w.invoke(invocation("k", "count", `{}`))(), unseen)
	}
	equal(t, c.runs.Load(), 0)
}

func TestAnEndedContextTellsItsCauseAndKeepsARealResult(t *testing.T) {
	type ending struct {
		With string `json:"with"`
	}
	w, started := newFakeDaemon(t), make(chan none, 1)
	w.serve(sourceWith("wait", func(ctx context.Context, _ *worker.Call, in ending) (string, error) {
		started <- none{}
		<-ctx.Done()
		return context.Cause(ctx).Error(), map[string]error{
			"context": fmt.Errorf("dial: %w", ctx.Err()), "cause": context.Cause(ctx), "other": errors.New("half done"),
			"own": fmt.Errorf("%w: %w", schemas.Errorf("rolled_back", "undone"), ctx.Err()),
		}[in.With]
	}))
	for with, want := range map[string]string{
		"result": `{"output":"the call was cancelled"}`, "context": `{"stopped":true}`, "cause": `{"stopped":true}`,
		"other": `{"error":{"code":"internal","message":"half done","internal":true}}`,
		"own":   `{"error":{"code":"rolled_back","message":"undone"}}`,
	} {
		answer := w.invoke(invocation(with, "wait", `{"with":"`+with+`"}`))
		receive(t, started)
		w.cancel(with)
		equal(t, answer(), want)
	}

	// A deadline that passes before the handler starts stops the call unrun, so it is tried further and further off.
	answer := `{"stopped":true}`
	for ahead := time.Millisecond; answer == `{"stopped":true}`; ahead *= 4 {
		timed := invocation(ahead.String(), "wait", `{"with":"result"}`)
		timed.Deadline = time.Now().Add(ahead)
		answer = w.invoke(timed)()
	}
	equal(t, answer, `{"output":"`+worker.ErrTimeout.Error()+`"}`)
}

func TestAContextErrorOfTheHandlersOwnIsNotAStop(t *testing.T) {
	w := newFakeDaemon(t)
	w.serve(sourceWith("fail", func(context.Context, *worker.Call, none) (none, error) { return none{}, context.Canceled }))
	contains(t, w.call("fail", `{}`), `"internal":true`)
}

func TestTheContextEndsWhenTheHandlerReturns(t *testing.T) {
	w, leaked := newFakeDaemon(t), make(chan context.Context, 1)
	w.serve(sourceWith("leak", func(ctx context.Context, _ *worker.Call, _ none) (none, error) {
		leaked <- ctx
		return none{}, nil
	}))
	w.call("leak", `{}`)
	equal(t, receive(t, leaked).Err(), context.Canceled)
}

func TestBareAndUnreadableMessages(t *testing.T) {
	w, c := serveCounter(t)
	close(c.gate)
	subject := bus.FamilyCall.Subject("worker", w.instance, bus.CallInvoke)
	for _, junk := range []string{``, `[`, `null`, `{"specversion":"1.0","data":7}`, `{"name":"count","start_by":"2999-01-01T00:00:00Z"}`} {
		must(t, w.nc.PublishMsg(&nats.Msg{Subject: subject, Reply: nats.NewInbox(), Data: []byte(junk)}))
	}
	bare, err := wire.Marshal(invocation("k", "count", `{}`))
	must(t, err)
	answer, err := w.nc.Request(subject, bare, patience)
	must(t, err)
	equal(t, string(answer.Data), `{"output":1}`)
}

package worker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/internal/wire/bundle"
)

// Each attempt is asked for twice by one daemon, so its answers are due together however the calls are scheduled.
func TestCallsThatEndTogetherAreAllAnsweredWhileAnotherRuns(t *testing.T) {
	const calls, prefix = 50, "toolbus.worker.worker.result.d1."
	w, c, endless := newFakeDaemon(t), &counter{gate: make(chan struct{})}, &counter{}
	source := sourceWith("count", c.run)
	worker.Add(source, tool("endless"), endless.run)
	w.serve(source, worker.MaxConcurrency(calls+1), worker.DrainTimeout(0))
	w.invoke(invocation("endless", "endless", `{}`))
	replies := make(chan *nats.Msg, 2*calls)
	_, err := w.nc.ChanSubscribe(prefix+">", replies)
	must(t, err)
	awaited := map[string]bool{}
	for i := range 2 * calls {
		tokens := fmt.Sprint("reply", i, ".1")
		awaited[tokens] = true
		must(t, wire.Envelope{Type: bus.CallType(bus.CallInvoke)}.Publish(
			w.nc, bus.FamilyCall.Subject("worker", w.instance, bus.CallInvoke), prefix+tokens, invocation(fmt.Sprint("k", i/2), "count", `{}`)))
	}
	w.settle()
	close(c.gate)

	for len(awaited) > 0 {
		reply := receive(t, replies)
		equal(t, reply.Subject, prefix+bundle.Token)
		for tokens, answer := range bundle.Unpack(reply.Data) {
			if !awaited[tokens] || !strings.HasPrefix(string(answer), `{"output":`) {
				t.Fatalf("got %s for %s, awaited: %v", answer, tokens, awaited[tokens])
			}
			delete(awaited, tokens)
		}
	}
	equal(t, c.runs.Load(), calls)
}

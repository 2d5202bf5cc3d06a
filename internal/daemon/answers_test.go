package daemon_test

import (
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// completions reads a batch's stored events, and counts those that end a call.
func (f *fixture) completions(batchID string) (count int) {
	for event, err := range f.agent.Follow(f.ctx, schemas.EventsRequest{SessionID: "s", BatchID: batchID}) {
		switch must(event, err).Type {
		case schemas.EventToolCompleted:
			count++
		case schemas.EventBatchCompleted:
			return count
		default:
		}
	}
	return count
}

func TestAnAnswerThatCouldNotBeReadBackIsNotStored(t *testing.T) {
	f := newFixture(t)
	w := f.plainWorker("one", schemas.Tool{Name: "measure"})
	const unknown = "unknown outcome_unknown 1"
	for id, c := range map[string]struct{ output, want string }{
		"not a number": {`{"mean":NaN}`, unknown},
		"deepest":      {nested(999), "success 1"},
		"too deep":     {nested(1000), unknown},
		"decoder's":    {nested(9998), unknown},
	} {
		request := batchOf(id, call("measure", `{}`))
		f.submit(request)
		w.answer(receive(f, w.invoked), `{"output":`+c.output+`}`)
		batch, err := f.sendRaw(`{"session_id":"s","batch_id":"` + id + `","calls":[{"name":"measure","arguments":{}}]}`)
		if err != nil {
			t.Fatalf("%s: %v", id, err)
		}
		wantEnds(t, batch, c.want)
		if count := f.completions(id); count != 1 {
			t.Errorf("%s: the call ended %d times", id, count)
		}
	}
}

func TestALateRefusalEndsACallOnce(t *testing.T) {
	f := newFixture(t, daemontest.WithEnv("TOOLBUS_QUEUE_TIMEOUT=1ms"))
	w := f.plainWorker("one", schemas.Tool{Name: "pay"})
	request := batchOf("b", call("pay", `{}`))
	f.submit(request)
	w.answer(receive(f, w.invoked), `{"refused":"unknown_tool"}`)
	wantEnds(t, f.run(request), "error unavailable 0")
	if count := f.completions("b"); count != 1 {
		t.Errorf("the call ended %d times", count)
	}
}

package daemon_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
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

func TestABundleAnswersCallsOfSeveralBatches(t *testing.T) {
	f := newFixture(t)
	w := f.plainWorker("one", schemas.Tool{Name: "pay"})
	var prefix string
	lines := "\nno-answer\nno.such {}\n"
	answers := []string{`{"output":"a b"}`, `{"output":`, `{"error":{"code":"declined","message":"no"}}`}
	for _, answer := range answers {
		f.submit(batchOf(answer, call("pay", `{}`)))
		tokens := strings.SplitAfterN(receive(f, w.invoked).Reply, ".", 6)
		prefix, lines = strings.Join(tokens[:5], ""), lines+tokens[5]+" "+answer+"\n"
	}
	must(0, w.nc.Publish(prefix+"bundle", []byte(lines+lines)))
	for i, want := range []string{"success 1", "unknown outcome_unknown 1", "error declined 1"} {
		wantEnds(t, f.run(batchOf(answers[i], call("pay", `{}`))), want)
		if count := f.completions(answers[i]); count != 1 {
			t.Errorf("call %d ended %d times", i, count)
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

func TestAnInternalErrorStaysPrivateWhenTheOutcomeIsUnknown(t *testing.T) {
	f := newFixture(t)
	w := f.plainWorker("one", schemas.Tool{Name: "pay"})
	request := batchOf("b", call("pay", `{}`))
	f.submit(request)
	w.answer(receive(f, w.invoked), `{"error":{"code":"outcome_unknown","message":"ledger-7 hung up","internal":true}}`)
	batch := f.run(request)
	wantEnds(t, batch, "unknown outcome_unknown 1")
	if message := batch.Results[0].Error.Message; strings.Contains(message, "ledger-7") {
		t.Errorf("the model is told %q", message)
	}
}

// A prompt that outgrew a message would be the first of every page of pending, and so hide all the others.
func TestWhatAToolAddsToAPromptIsBounded(t *testing.T) {
	f := newFixture(t)
	metadata := `{"notes":"` + strings.Repeat("x", int(f.raw.MaxPayload()/16/2)-100) + `"}`
	w := f.plainWorker("one", schemas.Tool{Name: "wordy", Plans: true, Hints: schemas.Hints{Metadata: []byte(metadata)}})
	must(w.nc.Subscribe(bus.FamilyCall.Subject("worker", "one", bus.CallPlan), func(plan *nats.Msg) {
		w.answer(plan, `{"preview":{"text":"hi","kind":"`+strings.Repeat("x", int(f.raw.MaxPayload()/2))+`"}}`)
	}))
	must(0, w.nc.Flush())
	wordy := call("wordy", `{}`)
	f.prompted(batchOf("under", wordy, wordy))
	pending := must(f.approver.Pending(f.ctx, schemas.PendingRequest{}))
	if len(pending) != 1 || *pending[0].Calls[1].Preview != (schemas.Preview{Kind: schemas.PreviewText, Text: "hi"}) {
		t.Errorf("got %d prompts, want one with a preview as text", len(pending))
	}
	_, err := f.agent.Submit(f.ctx, batchOf("over", wordy, wordy, wordy))
	wantCode(t, err, schemas.CodeTooLarge)
}

package core

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestGeminiCallsWithoutIDsAreAnsweredInCallOrder(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	source, overtaken := worker.NewSource("tea", "Tea", "Brews."), make(chan struct{})
	worker.Add(source, freeTool("brew", "Brews tea."), func(ctx context.Context, _ *worker.Call, in map[string]string) (string, error) {
		if in["tea"] == "slow" {
			select {
			case <-overtaken:
			case <-ctx.Done():
			}
		}
		return in["tea"], nil
	})
	d.Serve(source)
	s := session{t, d.Agent(), "gemini"}
	events, err := s.client.Subscribe(s.context(), s.id, "")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(overtaken)
		for event := range events {
			if event.Type == schemas.EventToolCompleted {
				return
			}
		}
	}()
	batch := s.run(schemas.RunRequest{Format: schemas.FormatGemini, Message: json.RawMessage(`{"role":"model","parts":[
		{"functionCall":{"name":"brew","args":{"tea":"slow"}}},{"functionCall":{"name":"brew","args":{"tea":"quick"}}}]}`)})
	const want = `{"role":"user","parts":[{"functionResponse":{"name":"brew","response":{"output":"slow"}}},` +
		`{"functionResponse":{"name":"brew","response":{"output":"quick"}}}]}`
	again, err := s.client.Get(s.context(), schemas.GetRequest{SessionID: s.id, BatchID: batch.BatchID})
	for _, got := range []schemas.Batch{batch, again} {
		if err != nil || len(got.Messages) != 1 || string(got.Messages[0]) != want {
			t.Errorf("got %s and %v, want %s", got.Messages, err, want)
		}
	}
}

func TestBytesAndEmptyResultsReachTheModelAsWords(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	source := worker.NewSource("files", "Files", "Reads.")
	worker.AddRaw(source, freeTool("answer", "Answers as told."), func(_ context.Context, call *worker.Call) (schemas.Answer, error) {
		return worker.Decode[schemas.Answer](call.Arguments)
	})
	d.Serve(source)
	batch := session{t, d.Agent(), "words"}.run(schemas.RunRequest{Format: schemas.FormatAnthropic, Message: json.RawMessage(`[
		{"type":"tool_use","id":"a","name":"answer","input":{"content":[{"type":"resource","resource":{"uri":"file:///a","blob":"//4A"}}]}},
		{"type":"tool_use","id":"b","name":"answer","input":{"content":[{"type":"text","text":""}],"metadata":{"for":"programs"}}}]`)})
	const want = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":` +
		`[{"type":"text","text":"[resource file:///a: application/octet-stream, 3 bytes, not shown]"}]},` +
		`{"type":"tool_result","tool_use_id":"b","content":[{"type":"text","text":"(no output)"}]}]}`
	if len(batch.Messages) != 1 || string(batch.Messages[0]) != want {
		t.Errorf("got %s, want %s", batch.Messages, want)
	}
}

func TestTooManyToolsForAProviderAreDeferredAndFound(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	source := worker.NewSource("many", "Many", "More tools than OpenAI takes.")
	add := func(name, description string) {
		worker.Add(source, freeTool(name, description), func(context.Context, *worker.Call, struct{}) (string, error) { return name, nil })
	}
	for i := range 127 {
		add(fmt.Sprint("filler_", i), "Does nothing.")
	}
	add("forecast", "Tells tomorrow's weather.")
	d.Serve(source)
	s := session{t, d.Agent(), "finder"}
	listForOpenAI := func() (schemas.Tools, error) {
		if err := source.Announced(s.context()); err != nil {
			t.Fatal(err)
		}
		return s.client.Tools(s.context(), schemas.ToolsRequest{SessionID: s.id, Format: schemas.FormatOpenAI})
	}
	if listing, err := listForOpenAI(); err != nil || len(listing.Tools) != 128 {
		t.Fatalf("got %d tools: %v", len(listing.Tools), err)
	}
	add("one_too_many", "Does nothing.")
	if _, err := listForOpenAI(); !bus.Refused(err, schemas.CodeTooLarge) || !strings.Contains(err.Error(), "deferred") {
		t.Fatalf("got the error %v", err)
	}

	source.Configure(func(settings *worker.Settings) { settings.Deferred = true })
	if listing, err := listForOpenAI(); err != nil || len(listing.Tools) != 1 || !strings.Contains(string(listing.Tools[0]), `"find_tools"`) {
		t.Fatalf("got %s: %v", listing.Tools, err)
	}
	if found := s.call("find_tools", `{"query":"weather"}`); string(found.Output) != `{"tools":[{"name":"forecast","description":"Tells tomorrow's weather."}]}` {
		t.Errorf("found %s: %v", found.Output, found.Error)
	}
	if found := s.call("find_tools", `{"query":"zeppelin"}`); !strings.Contains(string(found.Output), "No tool matches") {
		t.Errorf("found %s: %v", found.Output, found.Error)
	}
	s.wantFailure(s.call("find_tools", `{"query":" "}`), schemas.CodeInvalidArguments)
	if names := s.toolNames(); !slices.Equal(names, []string{"forecast", "find_tools"}) || outputText(s.call("forecast", `{}`)) != "forecast" {
		t.Errorf("the session has %q", names)
	}
	for _, stranger := range s.strangers(d) {
		if names := stranger.toolNames(); !slices.Equal(names, []string{"find_tools"}) {
			t.Errorf("%s in %s has %q", stranger.client.Name(), stranger.id, names)
		}
	}
	if _, err := s.client.End(s.context(), s.id); err != nil || len(s.toolNames()) != 1 {
		t.Errorf("after its end the session has %q: %v", s.toolNames(), err)
	}
}

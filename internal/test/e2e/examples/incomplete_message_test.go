package examples

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
)

// cutOff is how each provider marks a response that reached the token limit.
var cutOff = map[string]struct {
	api    api
	reason string
	mark   func(response fields)
}{
	"anthropic": {anthropicAPI, "max_tokens", func(r fields) { r["stop_reason"] = "max_tokens" }},
	"openai":    {chatAPI, "length", func(r fields) { r["choices"].([]fields)[0]["finish_reason"] = "length" }},
	"gemini":    {geminiAPI, "MAX_TOKENS", func(r fields) { r["candidates"].([]fields)[0]["finishReason"] = "MAX_TOKENS" }},
	"openai-responses": {responsesAPI, "max_output_tokens", func(r fields) {
		r["status"], r["incomplete_details"] = "incomplete", fields{"reason": "max_output_tokens"}
	}},
}

// changingFirst is the same API, except that its first response is changed.
func (a api) changingFirst(change func(response fields)) api {
	write, first := a.write, make(chan struct{}, 1)
	first <- struct{}{}
	a.write = func(calls []toolCall, text string) any {
		response := write(calls, text).(fields)
		select {
		case <-first:
			change(response)
		default:
		}
		return response
	}
	return a
}

func startWritable(t *testing.T) *daemontest.Daemon {
	script(t, "models")
	return daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()), daemontest.WithConfig(`policy: {rules: [{effect: allow, tool: write_file}]}`))
}

func wantNoFile(t *testing.T, path string) {
	t.Helper()
	if text, err := os.ReadFile(path); !os.IsNotExist(err) {
		t.Errorf("%s holds %q: %v", path, text, err)
	}
}

func TestALoopTellsTheModelThatItWasCutOffAndGoesOn(t *testing.T) {
	t.Parallel()
	d := startWritable(t)
	for format, provider := range cutOff {
		t.Run(format, func(t *testing.T) {
			path := filepath.Join(d.Workspace, format)
			url := provider.api.changingFirst(provider.mark).serve(t, func(s seen) ([]toolCall, string) {
				switch len(s.answers) {
				case 0:
					return []toolCall{{"c1", "write_file", `{"path":"` + format + `","content":"soup, bre"}`}}, ""
				case 1:
					wantIn(t, s.answers[0].text, "incomplete_message", provider.reason, "again")
					wantNoFile(t, path)
					return []toolCall{{"c2", "write_file", `{"path":"` + format + `","content":"soup, bread"}`}}, ""
				default:
					return nil, "Done."
				}
			})
			output := succeed(t, loop(t, d, format, url))
			if text, err := os.ReadFile(path); string(text) != "soup, bread" || output.Stdout != "Done.\n" {
				t.Errorf("the loop printed %q, and the file holds %q: %v", output.Stdout, text, err)
			}
		})
	}
}

func TestALoopStopsWithTheReasonWhenACutOffMessageHasNoCall(t *testing.T) {
	t.Parallel()
	d := startWritable(t)
	for format, provider := range cutOff {
		t.Run(format, func(t *testing.T) {
			url := provider.api.changingFirst(provider.mark).serve(t, func(seen) ([]toolCall, string) { return nil, "First I will" })
			output := daemontest.Run(t, loop(t, d, format, url))
			if wantIn(t, output.Stderr, "incomplete_message", provider.reason); output.Status == 0 {
				t.Errorf("the loop succeeded, and printed %q", output.Stdout)
			}
		})
	}
}

func TestALoopStopsWithTheReasonAtACallInANamespace(t *testing.T) {
	t.Parallel()
	d := startWritable(t)
	for format, provider := range map[string]api{
		"anthropic":        anthropicAPI.changingFirst(func(r fields) { r["content"].([]fields)[1]["toolset_name"] = "crm" }),
		"openai-responses": responsesAPI.changingFirst(func(r fields) { r["output"].([]fields)[1]["namespace"] = "crm" }),
	} {
		t.Run(format, func(t *testing.T) {
			url := provider.serve(t, func(seen) ([]toolCall, string) {
				return []toolCall{{"c1", "write_file", `{"path":"` + format + `","content":"a customer"}`}}, ""
			})
			wantIn(t, daemontest.Run(t, loop(t, d, format, url)).Stderr, "invalid_request", "crm")
			wantNoFile(t, filepath.Join(d.Workspace, format))
		})
	}
}

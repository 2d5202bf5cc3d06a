package core

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// A call that overwrites menu.txt, in each provider's shape. Its arguments are valid, as they are once an SDK has
// repaired what was cut off.
const (
	menuArguments = `{"path":"menu.txt","content":"soup"}`
	menuQuoted    = `"{\"path\":\"menu.txt\",\"content\":\"soup\"}"`
	menuToolUse   = `{"type":"tool_use","id":"c","name":"write_file","input":` + menuArguments + `}`
	menuToolCall  = `{"id":"c","type":"function","function":{"name":"write_file","arguments":` + menuQuoted + `}}`
	menuItem      = `{"type":"function_call","call_id":"c","name":"write_file","arguments":` + menuQuoted + `}`
	menuPart      = `{"functionCall":{"name":"write_file","args":` + menuArguments + `}}`
)

// menu is a workspace with one file, which an agent may overwrite without asking.
type menu struct {
	session
	daemon *daemontest.Daemon
	path   string
}

func startMenu(t *testing.T) menu {
	dir := t.TempDir()
	d := daemontest.Start(t, daemontest.WithWorkspace(dir), daemontest.WithConfig(`policy: {rules: [{effect: allow, tool: write_file}]}`))
	m := menu{session{t, d.Agent(), "menu"}, d, filepath.Join(dir, "menu.txt")}
	m.reset()
	return m
}

func (m menu) reset() {
	if err := os.WriteFile(m.path, []byte("soup, bread"), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

func (m menu) wantText(want, after string) {
	m.t.Helper()
	if got, err := os.ReadFile(m.path); err != nil || string(got) != want {
		m.t.Errorf("after %s the file holds %q, not %q: %v", after, got, want, err)
	}
	m.reset()
}

func (m menu) wantUntouched(after string) {
	m.t.Helper()
	m.wantText("soup, bread", after)
}

func (m menu) send(batchID string, format schemas.Format, message string) (schemas.Batch, error) {
	return m.client.Run(m.context(), schemas.RunRequest{SessionID: m.id, BatchID: batchID, Format: format, Message: json.RawMessage(message)})
}

func anthropicResponse(reason, blocks string) string {
	return fmt.Sprintf(`{"type":"message","role":"assistant","content":[%s],"stop_reason":%q}`, blocks, reason)
}

func chatResponse(reason, calls string) string {
	return fmt.Sprintf(`{"choices":[{"message":{"role":"assistant","tool_calls":[%s]},"finish_reason":%q}]}`, calls, reason)
}

func responsesResponse(status, items string) string {
	return fmt.Sprintf(`{"object":"response","output":[%s],"status":%q}`, items, status)
}

func geminiResponse(reason, parts string) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":%q}]}`, parts, reason)
}

func TestAMessageThatWasCutOffOrRefusedRunsNothing(t *testing.T) {
	t.Parallel()
	m := startMenu(t)
	for _, provider := range []struct {
		format      schemas.Format
		respond     func(reason, calls string) string
		call, whole string
		reasons     []string
	}{
		{schemas.FormatAnthropic, anthropicResponse, menuToolUse, "tool_use", []string{
			"max_tokens", "refusal", "model_context_window_exceeded", "schema_enforcement_failed", "server_timeout", "a_new_reason",
		}},
		{schemas.FormatOpenAI, chatResponse, menuToolCall, "tool_calls", []string{"length", "content_filter", "a_new_reason"}},
		{schemas.FormatOpenAIResponses, responsesResponse, menuItem, "completed", []string{
			"incomplete", "in_progress", "failed", "cancelled", "queued", "a_new_status",
		}},
		{schemas.FormatGemini, geminiResponse, menuPart, "STOP", []string{"MAX_TOKENS", "MALFORMED_FUNCTION_CALL", "SAFETY", "A_NEW_REASON"}},
	} {
		for _, reason := range provider.reasons {
			message := provider.respond(reason, provider.call+","+provider.call)
			batch, err := m.send("", provider.format, message)
			if err != nil || len(batch.Results) != 2 {
				t.Fatalf("%s gave %+v and %v", message, batch, err)
			}
			for _, result := range batch.Results {
				if m.wantFailure(result, schemas.CodeIncompleteMessage); result.Status != schemas.StatusError || result.Attempts != 0 {
					t.Errorf("%s gave %s after %d attempts", reason, result.Status, result.Attempts)
				}
			}
			if told := fmt.Sprintf("%s", batch.Messages); strings.Count(told, "Error (incomplete_message)") != 2 || !strings.Contains(told, reason) {
				t.Errorf("after %s the model is told %s", reason, told)
			}
			m.wantUntouched(message)

			_, err = m.send("", provider.format, provider.respond(reason, ""))
			if !bus.Refused(err, schemas.CodeIncompleteMessage) || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s with no call gave the error %v", reason, err)
			}
		}
		if _, err := m.send("", provider.format, provider.respond(provider.whole, provider.call)); err != nil {
			t.Fatal(err)
		}
		m.wantText("soup", provider.whole)
	}

	batch, err := m.send("", schemas.FormatGemini, `[{"functionCall":{"name":"write_file","willContinue":true,"args":`+menuArguments+`}}]`)
	if err != nil {
		t.Fatal(err)
	}
	m.wantFailure(batch.Results[0], schemas.CodeIncompleteMessage)
	m.wantUntouched("willContinue")
}

func TestAResendIsToldWhatBecameOfItsCallsWhetherOrNotItIsWhole(t *testing.T) {
	t.Parallel()
	m := startMenu(t)
	cut, whole := anthropicResponse("max_tokens", menuToolUse), anthropicResponse("tool_use", menuToolUse)
	send := func(batchID, message string) schemas.Result {
		t.Helper()
		batch, err := m.send(batchID, schemas.FormatAnthropic, message)
		if err != nil {
			t.Fatal(err)
		}
		return batch.Results[0]
	}

	m.wantFailure(send("cut first", cut), schemas.CodeIncompleteMessage)
	m.daemon.Restart()
	m.wantFailure(send("cut first", cut), schemas.CodeIncompleteMessage)
	if _, err := m.send("cut first", schemas.FormatAnthropic, whole); !bus.Refused(err, schemas.CodeConflict) || !strings.Contains(err.Error(), "ran nothing") {
		t.Errorf("the whole message under the same ids gave the error %v", err)
	}
	m.wantUntouched("three sends")

	send("whole first", whole)
	m.wantText("soup", "the whole message")
	if result := send("whole first", cut); result.Status != schemas.StatusSuccess {
		t.Errorf("a call that ran is reported as %s: %v", result.Status, result.Error)
	}
	m.wantUntouched("the resend")
}

func TestCallsThatCannotBeReadAreRefusedAndNothingRuns(t *testing.T) {
	t.Parallel()
	m := startMenu(t)
	with := func(member, object string) string { return "{" + member + "," + object[1:] }
	for _, c := range []struct {
		format         schemas.Format
		message, words string
	}{
		{"openai-responses", responsesResponse("completed", with(`"namespace":"crm"`, menuItem)), `namespace "crm"`},
		{"anthropic", anthropicResponse("tool_use", with(`"toolset_name":"crm"`, menuToolUse)), `toolset_name "crm"`},
		{"openai-responses", `[{"type":"custom_tool_call","call_id":"c","name":"write_file","input":"soup"}]`, "custom_tool_call"},
		{"openai-responses", `[{"type":"shell_call","call_id":"s","action":{"commands":["ls"]}}]`, "shell_call"},
		{"openai-responses", `[` + menuItem + `,{"type":"apply_patch_call","call_id":"p","operation":{}}]`, "apply_patch_call"},
		{"openai", chatResponse("tool_calls", `{"id":"c","type":"custom","custom":{"name":"write_file","input":`+menuQuoted+`}}`), "custom"},
		{"openai", `{"role":"assistant","toolCalls":[` + menuToolCall + `]}`, "toolCalls"},
		{"openai", `{"role":"assistant","content":[{"toolUse":{"toolUseId":"c","name":"write_file","input":` + menuArguments + `}}]}`, "toolUse"},
	} {
		if _, err := m.send("", c.format, c.message); !bus.Refused(err, schemas.CodeInvalidRequest) || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s gave the error %v, want invalid_request with %q", c.message, err, c.words)
		}
		m.wantUntouched(c.message)
	}
}

func TestRunFailsOnAFileWhoseMessageIsCutOffOrCannotBeRead(t *testing.T) {
	t.Parallel()
	m := startMenu(t)
	for _, c := range []struct {
		file   string
		status int
		words  string
	}{
		{anthropicResponse("max_tokens", menuToolUse), 2, "max_tokens"},
		{`{"message":` + chatResponse("length", menuToolCall) + `}`, 2, "length"},
		{geminiResponse("MALFORMED_FUNCTION_CALL", ""), 1, "MALFORMED_FUNCTION_CALL"},
		{`{"promptFeedback":{"blockReason":"SAFETY"}}`, 1, "SAFETY"},
		{responsesResponse("completed", `{"type":"shell_call","call_id":"s"}`), 1, "shell_call"},
		{`{"role":"assistant","toolCalls":[` + menuToolCall + `]}`, 1, "cannot tell which provider wrote this message: give --format"},
		{`{"namespace":"crm","name":"write_file","arguments":` + menuArguments + `}`, 1, "namespace"},
	} {
		command := m.daemon.Command("run", "-")
		command.Stdin = strings.NewReader(c.file)
		if output := daemontest.Run(t, command); output.Status != c.status || !strings.Contains(output.Stdout+output.Stderr, c.words) {
			t.Errorf("%s gave %+v, want status %d and %q", c.file, output, c.status, c.words)
		}
		m.wantUntouched(c.file)
	}
}

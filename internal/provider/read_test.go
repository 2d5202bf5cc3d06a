package provider_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/provider"
	"github.com/toolbus/toolbus/schemas"
)

// One call to brew, in each provider's shape.
const (
	toolUse      = `{"type":"tool_use","id":"c","name":"brew","input":{}}`
	toolCall     = `{"id":"c","type":"function","function":{"name":"brew","arguments":"{}"}}`
	functionItem = `{"type":"function_call","call_id":"c","name":"brew","arguments":"{}"}`
	functionPart = `{"functionCall":{"name":"brew","args":{}}}`
)

type reading struct {
	format         schemas.Format
	message, words string
}

func TestEverySignOfAnIncompleteMessageIsSeen(t *testing.T) {
	calls := map[schemas.Format]string{"anthropic": toolUse, "openai": toolCall, "openai-responses": functionItem, "gemini": functionPart}
	// Each message is read with a call in the place of CALL, and then without one.
	for _, c := range []reading{
		{"anthropic", `{"content":[CALL],"stop_reason":null}`, "stop_reason is not set"},
		{"anthropic", `{"content":[CALL],"stop_reason":""}`, "stop_reason is not set"},
		{"anthropic", `{"content":[CALL],"stopReason":"max_tokens"}`, "max_tokens"},
		{"openai", `{"choices":[{"message":{"role":"assistant","tool_calls":[CALL]},"finish_reason":null}]}`, "finish_reason is not set"},
		{"openai", `{"choices":[{"message":{"role":"assistant","tool_calls":[CALL]},"finishReason":"model_length"}]}`, "model_length"},
		{"openai", `{"choices":[{"message":{"role":"assistant","refusal":"No.","tool_calls":[CALL]},"finish_reason":"stop"}]}`, "a refusal"},
		{"openai", `{"role":"assistant","content":[{"type":"refusal","refusal":"No."}],"tool_calls":[CALL]}`, "a refusal"},
		{"openai", `{"role":"assistant","tool_calls":[CALL],"finish_reason":"length"}`, "length"},
		{"anthropic", `{"content":[CALL],"response_metadata":{"stop_reason":"max_tokens"}}`, "max_tokens"},
		{"openai", `{"role":"assistant","tool_calls":[CALL],"response_metadata":{"finish_reason":"length"}}`, "length"},
		{"openai", `{"choices":[{"message":{"role":"assistant","tool_calls":[CALL]},"finish_reason":"tool_calls","native_finish_reason":"MAX_TOKENS"}]}`, "MAX_TOKENS"},
		{"openai-responses", `{"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[CALL]}`, "content_filter"},
		{"openai-responses", `{"error":{"code":"server_error"},"output":[CALL]}`, "server_error"},
		{"openai-responses", `[{"type":"message","status":"incomplete"},CALL]`, "an item's status"},
		{"openai-responses", `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal"}]},CALL]}`, "a refusal"},
		{"gemini", `{"candidates":[{"content":{"parts":[CALL]}}]}`, "finishReason is not set"},
		{"gemini", `{"candidates":[{"content":{"parts":[CALL]},"finish_reason":"MAX_TOKENS"}],"prompt_feedback":null}`, "MAX_TOKENS"},
		{"gemini", `{"candidates":[{"content":{"parts":[CALL]},"finishReason":"STOP"}],"promptFeedback":{"blockReason":"OTHER"}}`, "OTHER"},
	} {
		wantIncomplete(t, reading{c.format, strings.Replace(c.message, "CALL", calls[c.format], 1), c.words})
		_, err := provider.Read(c.format, json.RawMessage(strings.NewReplacer(",CALL", "", "CALL", "").Replace(c.message)))
		wantRefusal(t, err, schemas.CodeIncompleteMessage, c.words)
	}
	for _, c := range []reading{
		{"anthropic", `{"content":[` + toolUse + `],"stop_reason":"stop_sequence"}`, "stop_sequence"},
		{"anthropic", `{"content":[` + toolUse + `],"stop_reason":"max_tokens"}`, "shorter message"},
		{"openai-responses", `[` + functionItem + `,{"type":"function_call","name":"pour","status":"incomplete"}]`, "incomplete"},
		{"openai-responses", `{"type":"function_call","name":"pour","status":"in_progress"}`, "in_progress"},
		{"gemini", `[{"function_call":{"name":"brew","will_continue":true}}]`, "willContinue"},
		{"gemini", `[{"functionCall":{"name":"brew","partialArgs":[{"jsonPath":"$.tea"}]}}]`, "partialArgs"},
		{"gemini", `[` + functionPart + `,{"functionCall":{}}]`, "name is not set"},
	} {
		wantIncomplete(t, c)
	}
	for _, c := range []reading{
		{"anthropic", `{"content":"First I","stop_reason":"max_tokens"}`, "max_tokens"},
		{"openai-responses", `{"object":"response","status":"failed","output":null}`, "failed"},
		{"gemini", `{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`, "MALFORMED_FUNCTION_CALL"},
		{"gemini", `{"candidates":null,"prompt_feedback":{"block_reason":"SAFETY"}}`, "SAFETY"},
	} {
		_, err := provider.Read(c.format, json.RawMessage(c.message))
		wantRefusal(t, err, schemas.CodeIncompleteMessage, c.words)
	}
}

func wantIncomplete(t *testing.T, c reading) {
	t.Helper()
	turn, err := provider.Read(c.format, json.RawMessage(c.message))
	if err != nil || len(turn.Calls) == 0 || turn.Incomplete == nil {
		t.Errorf("%s gave %+v and %v", c.message, turn, err)
		return
	}
	wantRefusal(t, turn.Incomplete, schemas.CodeIncompleteMessage, c.words)
}

func TestAWholeMessageGivesJustTheCallsThatAreTheClients(t *testing.T) {
	for name, c := range map[string]struct {
		format  schemas.Format
		message string
	}{
		"a paused turn": {"anthropic", `{"stop_reason":"pause_turn","content":[` + toolUse + `,{"type":"server_tool_use","name":"web_search","input":{"q":1}},
			{"type":"mcp_tool_use","name":"a","input":{"q":1}},{"type":"mcp_tool_result","content":[{"type":"text"}]},{"type":"a_new_block"}]}`},
		"a stop sequence in text": {"anthropic", `{"stop_reason":"stop_sequence","content":[` + toolUse + `,{"type":"text","text":"and"}]}`},
		"a fallback":              {"anthropic", `[{"type":"tool_use","id":"x","name":"pour","input":{}},{"type":"fallback"},` + toolUse + `]`},
		"no toolset":              {"anthropic", `[{"type":"tool_use","name":"brew","toolset_name":null,"input":{"namespace":"a","tool_calls":[1]}}]`},
		"an imitation":            {"openai", `{"choices":[{"message":{"tool_calls":[` + toolCall + `]},"delta":{},"finish_reason":"eos_token"}]}`},
		"a call given both ways":  {"openai", `{"tool_calls":[` + toolCall + `],"function_call":{"name":"brew","arguments":"{}"}}`},
		"zero values": {"openai", `{"refusal":"","function_call":{"name":"","arguments":""},"audio":{"data":""},
			"tool_calls":[{"type":"function","function":{"name":"brew"},"custom":{"name":"","input":""}}]}`},
		"hosted tools": {"openai-responses", `{"status":"completed","error":null,"incomplete_details":null,"tools":[{"type":"function"}],"output":[
			{"type":"web_search_call","status":"failed"},{"type":"image_generation_call","status":"generating"},{"type":"x_search_call","status":"completed"},
			{"type":"tool_search_call","execution":"server","call_id":null},{"type":"tool_search_output"},{"type":"program","call_id":"p"},
			{"type":"shell_call","call_id":"s","environment":{"type":"container_reference"}},{"type":"compaction"},
			{"type":"shell_call","call_id":"t"},{"type":"shell_call_output","call_id":"t"},` + functionItem + `]}`},
		"an answered call": {"openai-responses", `[{"type":"function_call","call_id":"c","name":"pour"},{"type":"function_call_output","call_id":"c"},` + functionItem + `]`},
		"server-side parts": {"gemini", `{"promptFeedback":{"safetyRatings":[]},"candidates":[{"finishReason":"STOP","content":{"parts":[
			{"toolCall":{"id":"s","args":{"q":1}}},{"toolResponse":{"id":"s"}},{"executableCode":{"code":"1"}},` + functionPart + `]}}]}`},
		"Python's dump": {"gemini", `{"prompt_feedback":{"block_reason":0},"candidates":[{"finish_reason":1,"content":{"parts":[
			{"text":null,"function_call":{"name":"brew","will_continue":false,"partial_args":null}}]}}]}`},
	} {
		turn, err := provider.Read(c.format, json.RawMessage(c.message))
		if err != nil || turn.Incomplete != nil || len(turn.Calls) != 1 || turn.Calls[0].Name != "brew" {
			t.Errorf("%s gave %+v and %v", name, turn, err)
		}
	}
}

func TestACallThatCannotBeReadRefusesItsWholeMessage(t *testing.T) {
	cases := []reading{
		{"openai", `{"tool_calls":[` + toolCall + `],"function_call":{"name":"pour","arguments":"{}"}}`, "deprecated"},
		{"openai", `{"tool_calls":[` + toolCall + `,{"custom":{"name":"brew","input":"{}"}}]}`, "custom"},
		{"openai", `{"tool_calls":[{"function":{"name":"brew","namespace":"crm"}}]}`, `namespace "crm"`},
		{"openai", `{"tool_calls":[` + toolCall + `],"invalid_tool_calls":[{"name":"pour"}]}`, "invalid_tool_calls"},
		{"openai", `{"object":"chat.completion.chunk","choices":[{"message":{"tool_calls":[` + toolCall + `]}}]}`, "stream"},
		{"anthropic", `[` + toolUse + `,{"type":"a_new_tool_use","id":"n"}]`, "a_new_tool_use"},
		{"gemini", `[` + functionPart + `,{"toolUse":{"name":"pour"}}]`, "toolUse"},
		{"openai-responses", `[` + functionItem + `,{"type":"tool_search_call","execution":"client","call_id":"s"}]`, "tool_search_call"},
		{"openai-responses", `[` + functionItem + `,{"type":"mcp_approval_request","id":"a"}]`, "mcp_approval_request"},
	}
	for _, kind := range []string{"custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call", "a_new_call", "a_new_item"} {
		cases = append(cases, reading{"openai-responses", `[` + functionItem + `,{"type":"` + kind + `","call_id":"x","status":"completed"}]`, kind})
	}
	for _, c := range cases {
		_, err := provider.Read(c.format, json.RawMessage(c.message))
		wantRefusal(t, err, schemas.CodeInvalidRequest, c.words)
	}
}

func TestCallsInAShapeOfNoFormatAreNeverAnEmptyTurn(t *testing.T) {
	const (
		bedrock   = `{"toolUse":{"toolUseId":"c","name":"brew","input":{}}}`
		vercel    = `{"type":"tool-call","toolCallId":"c","toolName":"brew","input":{}}`
		langChain = `{"name":"brew","args":{"tea":"green"},"id":"c"}`
	)
	inEachFormat(t, func(t *testing.T, d dialect) {
		for name, message := range map[string]string{
			"Bedrock's message":     `{"role":"assistant","content":[{"text":"hm"},` + bedrock + `]}`,
			"Bedrock's blocks":      `[` + bedrock + `]`,
			"Bedrock's response":    `{"output":{"message":{"role":"assistant","content":[` + bedrock + `]}},"stopReason":"tool_use"}`,
			"camel case":            `{"role":"assistant","content":"","toolCalls":[` + toolCall + `]}`,
			"camel case, whole":     `{"choices":[{"message":{"role":"assistant","toolCalls":[` + toolCall + `]},"finishReason":"tool_calls"}]}`,
			"Vercel's message":      `{"role":"assistant","content":[` + vercel + `]}`,
			"Vercel's messages":     `[{"role":"assistant","content":[` + vercel + `]}]`,
			"Vercel's parts":        `[` + vercel + `]`,
			"Vercel's UI message":   `{"role":"assistant","parts":[{"type":"tool-brew","toolCallId":"c","input":{}}]}`,
			"LangChain's message":   `{"type":"ai","content":[` + toolUse + `],"tool_calls":[` + langChain + `]}`,
			"LangChain's raw calls": `{"role":"assistant","content":"","additional_kwargs":{"tool_calls":[` + toolCall + `]}}`,
			"LangChain's dump":      `[{"lc":1,"type":"constructor","kwargs":{"content":"","tool_calls":[` + langChain + `]}}]`,
			"LangChain's calls":     `[` + langChain + `]`,
			"Chat's calls":          `[` + toolCall + `]`,
			"a list of messages":    `[{"type":"message","role":"assistant","content":[` + toolUse + `]}]`,
			"Anthropic's events":    `[{"type":"message_start"},{"type":"content_block_start","content_block":` + toolUse + `}]`,
			"Responses' events":     `[{"type":"response.output_item.done","item":` + functionItem + `}]`,
			"Chat's chunks":         `[{"choices":[{"delta":{"tool_calls":[` + toolCall + `]}}]}]`,
			"Gemini's chunks":       `[{"candidates":[{"content":{"parts":[` + functionPart + `]}}]}]`,
		} {
			t.Run(name, func(t *testing.T) {
				_, err := provider.Read(d.format, json.RawMessage(message))
				wantRefusal(t, err, schemas.CodeInvalidRequest, "")
			})
		}
	})
}

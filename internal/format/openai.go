package format

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

const openAIMaxTools = 128

// openAI is the Chat Completions API. Its tool messages hold only text.
type openAI struct{}

type openAIMessage struct {
	Role      string `json:"role"`
	ToolCalls []struct {
		ID       string `json:"id"`
		Function *struct {
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
		} `json:"function"`
		Custom *struct {
			Name  string          `json:"name"`
			Input json.RawMessage `json:"input"`
		} `json:"custom"`
	} `json:"tool_calls"`
	FunctionCall json.RawMessage `json:"function_call"`
}

func (openAI) maxTools() int { return openAIMaxTools }

func (openAI) recognises(shape outline) bool { return shape.has("choices", "tool_calls") }

func (openAI) calls(raw json.RawMessage) ([]schemas.Call, error) {
	var body struct {
		openAIMessage
		Choices []struct {
			Message *openAIMessage `json:"message"`
		} `json:"choices"`
	}
	if err := bus.Unmarshal(raw, &body); err != nil {
		return nil, err
	}
	message := &body.openAIMessage
	if len(body.Choices) > 1 {
		return nil, fmt.Errorf("the response has %d choices: send the message of one", len(body.Choices))
	}
	if len(body.Choices) == 1 {
		message = body.Choices[0].Message
	}
	switch {
	case message == nil:
		return nil, errors.New("its choice has no message: join the chunks of a stream first")
	case len(message.ToolCalls) == 0 && given(message.FunctionCall):
		return nil, errors.New(`it uses the deprecated function_call: give the model "tools", not "functions"`)
	case len(message.ToolCalls) == 0 && message.Role != "assistant":
		return nil, errors.New(`it has no choices, no tool_calls, and not the role "assistant"`)
	}
	calls := make([]schemas.Call, len(message.ToolCalls))
	for i, call := range message.ToolCalls {
		switch {
		case call.Function != nil:
			calls[i] = schemas.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}
		case call.Custom != nil:
			calls[i] = schemas.Call{ID: call.ID, Name: call.Custom.Name, Arguments: call.Custom.Input}
		default:
			return nil, fmt.Errorf("tool_calls[%d] has no function", i)
		}
	}
	return calls, nil
}

func (openAI) messages(results []schemas.Result) []any {
	type toolMessage struct {
		Role       string `json:"role"`
		ToolCallID string `json:"tool_call_id"`
		Content    string `json:"content"`
	}
	messages := make([]any, len(results))
	for i, result := range results {
		messages[i] = toolMessage{"tool", result.ID, joinText(render(&result, nil))}
	}
	return messages
}

func (openAI) tools(tools []declaration) []any {
	type function struct {
		Name        string `json:"name"`
		Description string `json:"description"`
		Parameters  object `json:"parameters"`
	}
	type tool struct {
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	entries := make([]any, len(tools))
	for i, t := range tools {
		entries[i] = tool{"function", function{t.name, t.description, t.schema}}
	}
	return entries
}

package examples

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var openAIRules = toolRules{
	name: regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`), most: 128,
	refusedAtRoot: []string{"oneOf", "anyOf", "allOf", "enum", "not"}, schema: arraysHaveItems,
}

func arraysHaveItems(schema fields) error {
	if _, ok := schema["items"].(fields); schema["type"] == "array" && !ok {
		return errors.New("an array's schema has no items")
	}
	for _, value := range schema {
		if inner, ok := value.(fields); ok {
			if err := arraysHaveItems(inner); err != nil {
				return err
			}
		}
	}
	return nil
}

var chatAPI = api{path: "/chat/completions", read: readChat, write: writeChat}

func readChat(body []byte) (s seen, err error) {
	var request struct {
		Model string
		Tools []struct {
			Type     string
			Function struct {
				Name, Description string
				Parameters        fields
			}
		}
		Messages []struct {
			Role, Content string
			ToolCalls     []fields `json:"tool_calls"`
			ToolCallID    string   `json:"tool_call_id"`
		}
	}
	err = decodeStrictly(body, &request)
	for _, tool := range request.Tools {
		if err = cmp.Or(err, s.declare(openAIRules, tool.Function.Name, tool.Function.Parameters)); tool.Type != "function" {
			return s, fmt.Errorf("a tool has the type %q", tool.Type)
		}
	}
	var waiting owed
	for _, message := range request.Messages {
		if message.Role == "tool" {
			err, s.answers = cmp.Or(err, waiting.settle(message.ToolCallID)), append(s.answers, answer{text: message.Content})
			continue
		}
		err = cmp.Or(err, waiting.none())
		for _, call := range message.ToolCalls {
			waiting = append(waiting, fmt.Sprint(call["id"]))
		}
	}
	return s, cmp.Or(err, waiting.none())
}

func writeChat(calls []toolCall, text string) any {
	message, finish := fields{"role": "assistant", "content": text}, "stop"
	if len(calls) > 0 {
		var list []fields
		for _, call := range calls {
			list = append(list, fields{"id": call.id, "type": "function", "function": fields{"name": call.name, "arguments": call.arguments}})
		}
		message["content"], message["tool_calls"], finish = nil, list, "tool_calls"
	}
	return fields{"id": "chatcmpl-1", "object": "chat.completion", "choices": []fields{{"index": 0, "message": message, "finish_reason": finish}}}
}

var responsesAPI = api{path: "/responses", read: readResponses, write: writeResponses}

func readResponses(body []byte) (s seen, err error) {
	var request struct {
		Model, Instructions string
		Tools               []struct {
			Type, Name, Description string
			Parameters              fields
			Strict                  *bool
		}
		Input []struct {
			Type, ID, Role, Content, Name, Arguments string
			CallID                                   string `json:"call_id"`
			Summary                                  []any
			Output                                   json.RawMessage
		}
	}
	err = decodeStrictly(body, &request)
	for _, tool := range request.Tools {
		if err = cmp.Or(err, s.declare(openAIRules, tool.Name, tool.Parameters)); tool.Type != "function" || tool.Strict == nil || *tool.Strict {
			return s, fmt.Errorf("%s must be a function with strict set to false", tool.Name)
		}
	}
	var waiting owed
	for _, item := range request.Input {
		switch item.Type {
		case "function_call":
			waiting = append(waiting, item.CallID)
		case "function_call_output":
			output, malformed := readCallOutput(item.Output)
			err, s.answers = cmp.Or(err, waiting.settle(item.CallID), malformed), append(s.answers, output)
		}
	}
	return s, cmp.Or(err, waiting.none())
}

func readCallOutput(raw json.RawMessage) (a answer, err error) {
	if json.Unmarshal(raw, &a.text) == nil {
		return a, nil
	}
	var inputs []struct {
		Type, Text string
		ImageURL   string `json:"image_url"`
	}
	err = decodeStrictly(raw, &inputs)
	for _, input := range inputs {
		switch input.Type {
		case "input_text":
			a.text += input.Text + "\n"
		case "input_image":
			mimeType, encoded, _ := strings.Cut(strings.TrimPrefix(input.ImageURL, "data:"), ";base64,")
			err = cmp.Or(err, a.addImage(mimeType, encoded))
		default:
			return a, fmt.Errorf("an output holds the type %q", input.Type)
		}
	}
	return a, err
}

func writeResponses(calls []toolCall, text string) any {
	output := []fields{{"type": "reasoning", "id": "rs_1", "summary": []any{}}}
	for _, call := range calls {
		output = append(output, fields{"type": "function_call", "id": "fc_" + call.id, "call_id": call.id, "name": call.name, "arguments": call.arguments})
	}
	if len(calls) == 0 {
		output = append(output, fields{"type": "message", "role": "assistant", "content": []fields{{"type": "output_text", "text": text}}})
	}
	return fields{"id": "resp_1", "object": "response", "status": "completed", "output": output}
}

package format

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// responses is OpenAI's Responses API, whose message is a response's output list.
type responses struct{}

type responsesItem struct {
	Type      string          `json:"type"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func (responses) maxTools() int { return openAIMaxTools }

func (responses) recognises(shape outline) bool {
	return isList(shape.fields["output"]) || shape.fields.is("type", "function_call") ||
		shape.fields == nil && shape.hasItemOfType("function_call", "message", "reasoning")
}

func (responses) items(raw json.RawMessage) ([]responsesItem, error) {
	var body struct {
		responsesItem
		Output []responsesItem `json:"output"`
	}
	if isList(raw) {
		err := bus.Unmarshal(raw, &body.Output)
		return body.Output, err
	}
	switch err := bus.Unmarshal(raw, &body); {
	case err != nil || body.Output != nil:
		return body.Output, err
	case body.Type == "function_call":
		return []responsesItem{body.responsesItem}, nil
	default:
		return nil, errors.New("it is neither an output list nor a response with one")
	}
}

func (r responses) calls(raw json.RawMessage) ([]schemas.Call, error) {
	items, err := r.items(raw)
	if err != nil {
		return nil, err
	}
	var calls []schemas.Call
	for i, item := range items {
		switch item.Type {
		case "":
			return nil, fmt.Errorf("item %d has no type", i)
		case "function_call":
			calls = append(calls, schemas.Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		}
	}
	return calls, nil
}

func (r responses) messages(results []schemas.Result) []any {
	type callOutput struct {
		Type   string `json:"type"`
		CallID string `json:"call_id"`
		Output any    `json:"output"`
	}
	messages := make([]any, len(results))
	for i, result := range results {
		messages[i] = callOutput{"function_call_output", result.ID, r.output(render(&result, webImages))}
	}
	return messages
}

// output is a string unless there is an image, since servers that imitate this API often take nothing else.
func (responses) output(parts []part) any {
	if !hasImage(parts) {
		return joinText(parts)
	}
	type input struct {
		Type     string `json:"type"`
		Text     string `json:"text,omitempty"`
		ImageURL string `json:"image_url,omitempty"`
	}
	inputs := make([]input, len(parts))
	for i, p := range parts {
		inputs[i] = input{Type: "input_text", Text: p.text}
		if p.image != nil {
			inputs[i] = input{Type: "input_image", ImageURL: "data:" + p.mimeType + ";base64," + base64.StdEncoding.EncodeToString(p.image)}
		}
	}
	return inputs
}

func (responses) tools(tools []declaration) []any {
	type tool struct {
		Type        string `json:"type"`
		Name        string `json:"name"`
		Description string `json:"description"`
		Parameters  object `json:"parameters"`
		// Strict is the default here, and would make every optional argument required.
		Strict bool `json:"strict"`
	}
	entries := make([]any, len(tools))
	for i, t := range tools {
		entries[i] = tool{"function", t.name, t.description, t.schema, false}
	}
	return entries
}

package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// anthropic is the Messages API, which wants all of a turn's results in one user message.
type anthropic struct{}

var anthropicProperty = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func (anthropic) maxTools() int { return 0 }

func (anthropic) recognises(shape outline) bool {
	return shape.has("stop_reason") || shape.hasItemOfType("tool_use")
}

func (anthropic) calls(raw json.RawMessage) ([]schemas.Call, error) {
	if isObject(raw) {
		var message struct {
			Content json.RawMessage `json:"content"`
		}
		if err := bus.Unmarshal(raw, &message); err != nil || isString(message.Content) {
			return nil, err
		}
		if raw = message.Content; !isList(raw) {
			return nil, errors.New("it has no content list")
		}
	}
	var blocks []struct {
		Type  string          `json:"type"`
		ID    string          `json:"id"`
		Name  string          `json:"name"`
		Input json.RawMessage `json:"input"`
	}
	if err := bus.Unmarshal(raw, &blocks); err != nil {
		return nil, err
	}
	var calls []schemas.Call
	for i, block := range blocks {
		switch block.Type {
		case "":
			return nil, fmt.Errorf("content[%d] has no type", i)
		case "tool_use":
			calls = append(calls, schemas.Call{ID: block.ID, Name: block.Name, Arguments: block.Input})
		}
	}
	return calls, nil
}

func (anthropic) messages(results []schemas.Result) []any {
	type source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	}
	type block struct {
		Type   string  `json:"type"`
		Text   string  `json:"text,omitempty"`
		Source *source `json:"source,omitempty"`
	}
	type toolResult struct {
		Type      string  `json:"type"`
		ToolUseID string  `json:"tool_use_id"`
		Content   []block `json:"content"`
		IsError   bool    `json:"is_error,omitempty"`
	}
	type message struct {
		Role    string       `json:"role"`
		Content []toolResult `json:"content"`
	}
	content := make([]toolResult, len(results))
	for i, result := range results {
		var blocks []block
		for _, p := range render(&result, webImages) {
			if p.image != nil {
				blocks = append(blocks, block{Type: "image", Source: &source{"base64", p.mimeType, p.image}})
			} else {
				blocks = append(blocks, block{Type: "text", Text: p.text})
			}
		}
		content[i] = toolResult{"tool_result", result.ID, blocks, failed(&result)}
	}
	return []any{message{"user", content}}
}

func (anthropic) tools(tools []declaration) []any {
	type tool struct {
		Name        string `json:"name"`
		Description string `json:"description"`
		InputSchema object `json:"input_schema"`
	}
	entries := make([]any, len(tools))
	for i, t := range tools {
		entries[i] = tool{t.name, t.description, withoutOddProperties(t.schema)}
	}
	return entries
}

// withoutOddProperties restates as a pattern each property whose name would make Anthropic refuse the whole request,
// such as "$filter" or "ids[]". The schema means the same.
func withoutOddProperties(schema object) object {
	var plain object
	patterns, moved := schema.child("patternProperties"), false
	for _, property := range schema.child("properties") {
		if anthropicProperty.MatchString(property.key) {
			plain = append(plain, property)
		} else {
			patterns.set("^"+regexp.QuoteMeta(property.key)+"$", property.value)
			moved = true
		}
	}
	if moved {
		schema.set("properties", plain.raw())
		schema.set("patternProperties", patterns.raw())
	}
	return schema
}

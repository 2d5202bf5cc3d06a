package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// gemini is generateContent, which matches responses to calls by their order, and wants them all in one message.
type gemini struct{}

var geminiImages = []string{"image/png", "image/jpeg", "image/webp"}

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Call *geminiCall `json:"functionCall"`
	// The Python SDK spells it so.
	SnakeCall *geminiCall `json:"function_call"`
}

type geminiCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

func (gemini) maxTools() int { return 512 }

func (gemini) recognises(shape outline) bool {
	return shape.has("candidates", "parts") ||
		slices.ContainsFunc(shape.items, func(item fields) bool { return item.has("functionCall", "function_call") })
}

func (gemini) parts(raw json.RawMessage) ([]geminiPart, error) {
	var body struct {
		geminiContent
		Candidates []struct {
			Content geminiContent `json:"content"`
		} `json:"candidates"`
	}
	if isList(raw) {
		err := bus.Unmarshal(raw, &body.Parts)
		return body.Parts, err
	}
	switch err := bus.Unmarshal(raw, &body); {
	case err != nil:
		return nil, err
	case len(body.Candidates) > 1:
		return nil, fmt.Errorf("the response has %d candidates: send the content of one", len(body.Candidates))
	case len(body.Candidates) == 1:
		return body.Candidates[0].Content.Parts, nil
	case body.Parts == nil && body.Role != "model":
		return nil, errors.New("it has no candidates and no parts")
	default:
		return body.Parts, nil
	}
}

func (g gemini) calls(raw json.RawMessage) ([]schemas.Call, error) {
	parts, err := g.parts(raw)
	var calls []schemas.Call
	for _, p := range parts {
		if call := cmp.Or(p.Call, p.SnakeCall); call != nil {
			calls = append(calls, schemas.Call{ID: call.ID, Name: call.Name, Arguments: call.Args})
		}
	}
	return calls, err
}

func (gemini) messages(results []schemas.Result) []any {
	type blob struct {
		MIMEType string `json:"mimeType"`
		Data     []byte `json:"data"`
	}
	type media struct {
		InlineData blob `json:"inlineData"`
	}
	type response struct {
		ID       string                     `json:"id,omitempty"`
		Name     string                     `json:"name"`
		Response map[string]json.RawMessage `json:"response"`
		Parts    []media                    `json:"parts,omitempty"`
	}
	type responsePart struct {
		FunctionResponse response `json:"functionResponse"`
	}
	type message struct {
		Role  string         `json:"role"`
		Parts []responsePart `json:"parts"`
	}
	answers := make([]responsePart, len(results))
	for i, result := range results {
		answer := response{ID: result.ID, Name: result.Name}
		parts := render(&result, geminiImages)
		for j, p := range parts {
			if p.image != nil {
				answer.Parts = append(answer.Parts, media{blob{p.mimeType, p.image}})
				parts[j].text = fmt.Sprintf("[attached image %d]", len(answer.Parts))
			}
		}
		key, value := "output", result.Output
		if text := joinText(parts); text != string(value) || !survivesAsStruct(value) {
			value = encode(text)
		}
		if failed(&result) {
			key = "error"
		}
		answer.Response = map[string]json.RawMessage{key: value}
		answers[i] = responsePart{answer}
	}
	return []any{message{"user", answers}}
}

// survivesAsStruct reports whether Gemini would take the value as it is. It reads "$ref" as the name of an attachment,
// holds numbers as doubles, and limits nesting.
func survivesAsStruct(raw json.RawMessage) bool {
	const maxDepth, maxDigits = 24, 15
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	for depth := 0; depth <= maxDepth; {
		token, err := decoder.Token()
		if err != nil {
			return errors.Is(err, io.EOF) && json.Valid(raw)
		}
		switch token {
		case "$ref":
			return false
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if number, ok := token.(json.Number); ok {
			if _, err := number.Float64(); err != nil || len(number) > maxDigits {
				return false
			}
		}
	}
	return false
}

func (gemini) tools(tools []declaration) []any {
	type function struct {
		Name        string `json:"name"`
		Description string `json:"description"`
		// The older "parameters" takes only a subset of OpenAPI.
		Parameters object `json:"parametersJsonSchema"`
	}
	functions := make([]function, len(tools))
	for i, t := range tools {
		functions[i] = function{t.name, t.description, t.schema}
	}
	return []any{map[string][]function{"functionDeclarations": functions}}
}

package examples

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

var (
	geminiAPI   = api{path: "/v1beta/models/stand-in:generateContent", read: readGemini, write: writeGemini}
	geminiRules = toolRules{name: regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$`), most: 512, refusedAtRoot: []string{"$schema"}}
)

type geminiPart struct {
	Text, ThoughtSignature string
	InlineData             struct{ MIMEType, Data string }
	FunctionCall           *struct {
		ID, Name string
		Args     fields
	}
	FunctionResponse *struct {
		ID, Name string
		Response struct{ Output, Error json.RawMessage }
		Parts    []geminiPart
	}
}

func readGemini(body []byte) (s seen, err error) {
	var request struct {
		SystemInstruction, GenerationConfig fields
		Tools                               []struct {
			FunctionDeclarations []struct {
				Name, Description    string
				ParametersJSONSchema fields
			}
		}
		Contents []struct {
			Role  string
			Parts []geminiPart
		}
	}
	err = decodeStrictly(body, &request)
	for _, tool := range request.Tools {
		for _, function := range tool.FunctionDeclarations {
			err = cmp.Or(err, s.declare(geminiRules, function.Name, function.ParametersJSONSchema))
		}
	}
	var waiting owed
	for _, content := range request.Contents {
		var made owed
		for _, part := range content.Parts {
			if call := part.FunctionCall; call != nil {
				if made = append(made, call.Name+" "+call.ID); len(made) == 1 && part.ThoughtSignature == "" {
					return s, errors.New("a turn's first call has lost its thought signature")
				}
			}
			if response := part.FunctionResponse; response != nil && content.Role == "user" {
				a, malformed := readFunctionResponse(append(response.Response.Output, response.Response.Error...), response.Parts)
				err, s.answers = cmp.Or(err, waiting.settle(response.Name+" "+response.ID), malformed), append(s.answers, a)
			}
		}
		err, waiting = cmp.Or(err, waiting.none()), made
	}
	return s, cmp.Or(err, waiting.none())
}

func readFunctionResponse(value json.RawMessage, parts []geminiPart) (a answer, err error) {
	if json.Unmarshal(value, &a.text) != nil {
		if a.text = string(value); strings.Contains(a.text, `"$ref":`) {
			return a, errors.New("a response holds a $ref that names none of its parts")
		}
	}
	for _, part := range parts {
		err = cmp.Or(err, a.addImage(part.InlineData.MIMEType, part.InlineData.Data))
	}
	return a, err
}

// writeGemini gives its calls no ids, as that API often does.
func writeGemini(calls []toolCall, text string) any {
	var parts []fields
	for _, call := range calls {
		parts = append(parts, fields{"functionCall": fields{"name": call.name, "args": json.RawMessage(call.arguments)}})
	}
	if len(calls) == 0 {
		parts = []fields{{"text": text}}
	}
	parts[0]["thoughtSignature"] = "c2lnbmVk"
	return fields{"candidates": []fields{{"content": fields{"role": "model", "parts": parts}, "finishReason": "STOP"}}}
}

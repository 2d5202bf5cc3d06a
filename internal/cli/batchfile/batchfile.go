// Package batchfile reads the files that people give to "toolbus run".
package batchfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config/textfile"
	"github.com/toolbus/toolbus/internal/provider"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// Parse reads a run request, bare or in a CloudEvent; a list of calls; one call; or a provider's message. If a format is
// given, anything but a run request is that provider's message. The error is a *textfile.Error.
func Parse(data []byte, given schemas.Format) (schemas.RunRequest, error) {
	text, err := textfile.JSON(data)
	if err != nil {
		return schemas.RunRequest{}, err
	}
	root := rootOf(text)
	if id, content, ok := cloudEvent(root); ok {
		request, err := parse(content, given)
		request.BatchID = cmp.Or(request.BatchID, id)
		return request, err
	}
	return parse(root, given)
}

func parse(root node, given schemas.Format) (request schemas.RunRequest, err error) {
	detected, isMessage := provider.Detect(root.raw)
	isRequest := root.has("calls") || root.has("format") || root.has("session_id")
	switch {
	case !isRequest && (isMessage || given != ""):
		request.Format, request.Message = cmp.Or(given, detected), root.raw
		return request, checkMessage(request, root)
	case root.isList():
		request.Calls, err = parseCalls(root)
		return request, err
	case !root.isObject():
		return request, root.errorf("expected a batch such as %s, a list of calls, or a model's message", example)
	case !isRequest && root.has("role"):
		return request, root.errorf("cannot tell which provider wrote this message: give --format")
	case !isRequest && root.has("name"):
		call, err := parseCall(root)
		return schemas.RunRequest{Calls: []schemas.Call{call}}, err
	default:
		return parseRequest(root, given)
	}
}

const example = `{"calls": [{"name": "read_file", "arguments": {"path": "go.mod"}}]}`

func cloudEvent(root node) (id string, content node, ok bool) {
	content, ok = root.member("data")
	if !ok || !root.has("specversion") {
		return "", content, false
	}
	if member, ok := root.member("id"); ok {
		_ = wire.Unmarshal(member.raw, &id)
	}
	return id, content, true
}

func parseRequest(root node, given schemas.Format) (request schemas.RunRequest, err error) {
	var message node
	err = root.eachMember(func(key string, value node) (err error) {
		if key == "calls" && value.isList() {
			request.Calls, err = parseCalls(value)
			return err
		}
		if err = value.decodeInto(&request); err != nil {
			return err
		}
		switch key {
		case "message":
			message = value
		case "format":
			request.Format, err = Word(key, string(request.Format), Formats()...)
		case "on_denial":
			request.OnDenial, err = Word(key, string(request.OnDenial), schemas.OnDenialAll, schemas.OnDenialCall)
		case "return_on":
			request.ReturnOn, err = Word(key, string(request.ReturnOn), schemas.ReturnOnCompletion, schemas.ReturnOnPermission)
		}
		if err != nil {
			return value.errorf("%v", err)
		}
		return nil
	})
	switch {
	case err != nil:
		return request, err
	case request.Message == nil && request.Calls == nil:
		return request, root.errorf(`the batch has neither "calls" nor "message": write it as %s`, example)
	case request.Message == nil:
		return request, nil
	case request.Calls != nil:
		return request, message.errorf(`the batch has both "calls" and "message": keep one`)
	}
	detected, _ := provider.Detect(request.Message)
	if request.Format = cmp.Or(given, request.Format, detected); request.Format == "" {
		return request, message.errorf(`cannot tell which provider wrote "message": give "format"`)
	}
	return request, checkMessage(request, message)
}

func checkMessage(request schemas.RunRequest, at node) error {
	if _, err := provider.Read(request.Format, request.Message); err != nil {
		return at.errorf("%s", bus.Refusal(err).Message)
	}
	return nil
}

func parseCalls(list node) ([]schemas.Call, error) {
	calls := []schemas.Call{}
	for _, item := range list.children() {
		call, err := parseCall(item)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func parseCall(item node) (call schemas.Call, err error) {
	if !item.isObject() {
		return call, item.errorf(`a call must be an object with "name" and "arguments"`)
	}
	if err = item.eachMember(func(_ string, value node) error { return value.decodeInto(&call) }); err == nil && call.Name == "" {
		err = item.errorf(`the call has no "name"`)
	}
	return call, err
}

// Object reads a JSON object that a person wrote, such as a call's arguments, and keeps its digits.
func Object(data []byte) (json.RawMessage, error) {
	text, err := textfile.JSON(data)
	if err != nil {
		return nil, err
	}
	if root := rootOf(text); !root.isObject() {
		return nil, root.errorf("expected a JSON object")
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}

// Formats lists the providers' formats.
func Formats() []schemas.Format {
	return []schemas.Format{schemas.FormatOpenAI, schemas.FormatOpenAIResponses, schemas.FormatAnthropic, schemas.FormatGemini}
}

// Word finds one of the words in text, whatever its case, and however its parts are joined. Empty text stays empty.
func Word[W ~string](field, text string, words ...W) (W, error) {
	bare := strings.NewReplacer("-", "", "_", "", " ", "")
	at := slices.IndexFunc(words, func(word W) bool { return strings.EqualFold(bare.Replace(string(word)), bare.Replace(text)) })
	if at >= 0 {
		return words[at], nil
	}
	if text == "" {
		return "", nil
	}
	names := make([]string, len(words))
	for i, word := range words {
		names[i] = string(word)
	}
	return "", fmt.Errorf("%s must be one of %s, got %q", field, strings.Join(names, ", "), text)
}

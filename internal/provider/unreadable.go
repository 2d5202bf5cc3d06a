package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/wire"
)

// If toolbus overlooked a call, the agent would see a turn with no calls and end its loop. So the parts of a message
// that a format does not read are searched for signs of a call. Keys and types are compared after normaliseName.
var (
	callKeys = []string{
		"toolcall", "toolcalls", "tooluse", "functioncall", "functioncalls", "function",
		"invalidtoolcalls", "toolcallchunks", "toolinvocation", "toolinvocations", "toolcallid", "callid",
	}
	callTypeEndings = []string{"call", "callchunk", "tooluse", "approvalrequest"}
	argumentKeys    = []string{"arguments", "args", "input"}
	// wrapperKeys are where providers and frameworks nest a message. No other key is followed, since it may hold the
	// user's own data.
	wrapperKeys = []string{"content", "parts", "message", "messages", "output", "data", "kwargs", "additionalkwargs"}
	chunkKeys   = []string{"choices", "candidates", "delta", "contentblock", "sequencenumber"}
)

// maxWrappers bounds the search, which decodes a value once for each level above it.
const maxWrappers = 4

var (
	errChunk = errors.New("it is a part of a stream, or a list of responses: send one whole response")
	joiners  = strings.NewReplacer("_", "", "-", "")
)

// normaliseName gives the same result for a name in snake, kebab and camel case.
func normaliseName(name string) string { return strings.ToLower(joiners.Replace(name)) }

// checkNoMissedCall refuses a message or an item if, apart from the keys that its format reads, it seems to hold a call.
func checkNoMissedCall(item fields, read ...string) error {
	return findMissedCall(item, read, maxWrappers)
}

func findMissedCall(item fields, read []string, depth int) error {
	kind := item.text("type")
	if strings.HasPrefix(kind, "response.") || kind == "message_start" {
		return errChunk
	}
	if slices.ContainsFunc(callTypeEndings, func(ending string) bool { return strings.HasSuffix(normaliseName(kind), ending) }) {
		return unreadable(kind)
	}
	for _, key := range slices.Sorted(maps.Keys(item)) {
		switch name, value := normaliseName(key), item[key]; {
		case slices.Contains(read, key) || blank(value):
		case slices.Contains(chunkKeys, name):
			return errChunk
		case slices.Contains(callKeys, name), slices.Contains(argumentKeys, name) && item.text("name") != "":
			return unreadable(strings.TrimSpace(kind + " " + key))
		case slices.Contains(wrapperKeys, name) && depth > 0:
			for _, inner := range objectsIn(value) {
				if err := findMissedCall(inner, nil, depth-1); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func unreadable(what string) error {
	return fmt.Errorf("it holds a call that toolbus cannot read (%.60s): send the provider's own response, and take out any call that you answer yourself", what)
}

// checkNoNamespace refuses a call to a tool in a namespace or toolset. toolbus lists none, so the call is meant for
// some other tool, whatever its name. It cannot be answered as not found, because Anthropic requires the toolset's name
// in the result.
func checkNoNamespace(call fields) error {
	for _, key := range []string{"namespace", "toolset_name", "toolsetName"} {
		if !blank(call[key]) {
			return fmt.Errorf("it calls %.60q in the %s %.60q, and toolbus's tools are in none: answer that call yourself, and take it out",
				call.text("name"), key, ValueText(call[key]))
		}
	}
	return nil
}

// objectsIn gives an object itself, or the objects in a list.
func objectsIn(raw json.RawMessage) (objects []fields) {
	values := []json.RawMessage{raw}
	if isList(raw) {
		values = nil
		_ = wire.Unmarshal(raw, &values)
	}
	for _, value := range values {
		var object fields
		if isObject(value) && wire.Unmarshal(value, &object) == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// blank reports whether a value is null or empty, or an object of such values. The SDKs for Go write a field that is not
// set as its zero value, such as {"name":"","arguments":""}.
func blank(raw json.RawMessage) bool {
	if !isObject(raw) {
		return isZero(raw)
	}
	var members fields
	_ = wire.Unmarshal(raw, &members)
	for _, value := range members {
		if !isZero(value) {
			return false
		}
	}
	return true
}

func isZero(raw json.RawMessage) bool {
	return !given(raw) || string(raw) == `""` || isList(raw) && len(bytes.Trim(raw, "[] \t\r\n")) == 0
}

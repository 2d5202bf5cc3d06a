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

// A call that is passed over looks to the loop like a turn with nothing to do, and the loop ends. So whatever a format
// does not read is searched for signs of a call. Keys and types are compared as by plain.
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

// plain is the same for the spellings of a name in snake, kebab and camel case.
func plain(name string) string { return strings.ToLower(joiners.Replace(name)) }

// checkUnread refuses a message or an item if, apart from the keys that its format reads, it seems to hold a call.
func checkUnread(item fields, read ...string) error { return searchUnread(item, read, maxWrappers) }

func searchUnread(item fields, read []string, depth int) error {
	kind := item.text("type")
	if strings.HasPrefix(kind, "response.") || kind == "message_start" {
		return errChunk
	}
	if slices.ContainsFunc(callTypeEndings, func(ending string) bool { return strings.HasSuffix(plain(kind), ending) }) {
		return unreadable(kind)
	}
	for _, key := range slices.Sorted(maps.Keys(item)) {
		switch name, value := plain(key), item[key]; {
		case slices.Contains(read, key) || blank(value):
		case slices.Contains(chunkKeys, name):
			return errChunk
		case slices.Contains(callKeys, name), slices.Contains(argumentKeys, name) && item.text("name") != "":
			return unreadable(strings.TrimSpace(kind + " " + key))
		case slices.Contains(wrapperKeys, name) && depth > 0:
			for _, inner := range objectsIn(value) {
				if err := searchUnread(inner, nil, depth-1); err != nil {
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

// checkScope refuses a call to a member of a group of tools. toolbus lists no groups, so the call is for some other
// tool, whatever its name. It cannot be answered as not found: Anthropic wants the group's name in the result.
func checkScope(call fields) error {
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

package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// fields is an object in a model's message. It is not a struct, because the members that a format does not read
// matter too: they may hold a call.
type fields map[string]json.RawMessage

func (f fields) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return given(f[key]) })
}

func (f fields) is(key string, values ...string) bool { return slices.Contains(values, f.text(key)) }

// text returns a member that is a string, or "" for any other.
func (f fields) text(key string) string {
	if !isString(f[key]) {
		return ""
	}
	return ValueText(f[key])
}

// call reads a call whose id and arguments have the given keys.
func (f fields) call(idKey, argumentsKey string) (schemas.Call, error) {
	call := schemas.Call{Arguments: f[argumentsKey]}
	err := cmp.Or(f.decode(idKey, &call.ID), f.decode("name", &call.Name), checkNoNamespace(f))
	return call, err
}

// either returns a member that the providers' SDKs spell in two ways.
func (f fields) either(key, other string) json.RawMessage {
	if given(f[key]) || f[other] == nil {
		return f[key]
	}
	return f[other]
}

// decode sets a value from a member, if that is there. Its error names the member.
func (f fields) decode(key string, into any) error {
	if !given(f[key]) {
		return nil
	}
	err := wire.Unmarshal(f[key], into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		mismatch.Field = key
		if isList(f[key]) && mismatch.Value != "array" {
			mismatch.Field = "an item of the message's " + key
		}
	}
	return err
}

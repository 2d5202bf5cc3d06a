package provider

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"
)

// object is a JSON object that keeps its order and its digits. Models tend to write arguments in the schema's order.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject gives no members for anything but an object.
func parseObject(raw json.RawMessage) object {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil
	}
	var members object
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		key, ok := token.(string)
		var value json.RawMessage
		if err != nil || !ok || decoder.Decode(&value) != nil {
			return nil
		}
		// Of a repeated key the last counts, as it does for the validator.
		if seen[key] {
			members.set(key, value)
		} else {
			members, seen[key] = append(members, member{key, value}), true
		}
	}
	return members
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o object) child(key string) object { return parseObject(o.get(key)) }

// field returns a member's value, or the zero value if it is absent or of another type.
func field[T any](o object, key string) (value T) {
	if raw := o.get(key); raw != nil {
		_ = wire.Unmarshal(raw, &value)
	}
	return value
}

func (o *object) set(key string, value json.RawMessage) {
	if i := o.index(key); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{key, value})
	}
}

func (o *object) remove(keys ...string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(keys, m.key) })
}

func (o object) raw() json.RawMessage {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, encode(m.key)...), ':'), m.value...)
	}
	return append(out, '}')
}

func (o object) MarshalJSON() ([]byte, error) { return o.raw(), nil }

package batchfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config/textfile"
	"github.com/toolbus/toolbus/internal/wire"
)

// node is a value in valid JSON text, with its position. Errors need the position, and encoding/json does not give it.
type node struct {
	text   []byte
	offset int
	raw    json.RawMessage
	key    string // if it is a member of an object
}

func rootOf(text []byte) node {
	raw := bytes.TrimSpace(text)
	return node{text: text, offset: bytes.IndexByte(text, raw[0]), raw: raw}
}

func (n node) isObject() bool { return n.raw[0] == '{' }

func (n node) isList() bool { return n.raw[0] == '[' }

func (n node) errorf(format string, args ...any) error {
	return &textfile.Error{Line: 1 + bytes.Count(n.text[:n.offset], []byte("\n")), Cause: fmt.Sprintf(format, args...)}
}

// children are the members of an object or the items of a list. The text is valid, so decoding it cannot fail.
func (n node) children() (children []node) {
	if !n.isObject() && !n.isList() {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(n.raw))
	_, _ = decoder.Token()
	for decoder.More() {
		child := node{text: n.text}
		if n.isObject() {
			key, _ := decoder.Token()
			child.key, _ = key.(string)
		}
		if decoder.Decode(&child.raw) != nil {
			break
		}
		child.offset = n.offset + int(decoder.InputOffset()) - len(child.raw)
		children = append(children, child)
	}
	return children
}

func (n node) member(key string) (node, bool) {
	children := n.children()
	if at := slices.IndexFunc(children, func(child node) bool { return strings.EqualFold(child.key, key) }); at >= 0 {
		return children[at], true
	}
	return node{}, false
}

func (n node) has(key string) bool {
	_, ok := n.member(key)
	return ok
}

// eachMember passes keys in lower case. It refuses a key that repeats, since one of its values would be lost unseen.
func (n node) eachMember(visit func(key string, value node) error) error {
	seen := map[string]bool{}
	for _, child := range n.children() {
		key := strings.ToLower(strings.ToUpper(child.key))
		if seen[key] {
			return child.errorf("%q is given twice", child.key)
		}
		seen[key] = true
		if err := visit(key, child); err != nil {
			return err
		}
	}
	return nil
}

// decodeInto sets the field of a struct that this member names.
func (n node) decodeInto(target any) error {
	key, _ := wire.Marshal(n.key)
	if err := wire.UnmarshalStrict(fmt.Appendf(nil, "{%s:%s}", key, n.raw), target); err != nil {
		return n.errorf("%s", bus.Refusal(err).Message)
	}
	return nil
}

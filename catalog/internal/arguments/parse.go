package arguments

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const space = " \t\r\n"

// maxDigits bounds a number's length and its exponent. Numbers are compared exactly, so 1e999999999 would fill memory.
const maxDigits = 1000

// ErrTooDeep is wrapped by the error for JSON that is nested past the limit.
var ErrTooDeep = errors.New("nested too deeply")

// parser reads JSON whose syntax has been checked. Unlike encoding/json it refuses duplicate keys, and it remembers
// where null members stand, so that one can be cut out and the rest stay as written.
type parser struct {
	text     string
	at       int
	maxDepth int
	nulls    []nullMember
}

type nullMember struct {
	object     map[string]any
	key        string
	start, end int
}

// fault is something wrong at a place in a JSON value.
type fault struct {
	path    []string
	problem string
}

func (f *fault) Error() string { return fieldName(f.path) + " " + f.problem }

// within puts a key or an index in front of the path of a fault, as the error returns through that member or element.
func within(step string, err error) error {
	if f, ok := errors.AsType[*fault](err); ok {
		f.path = append([]string{step}, f.path...)
	}
	return err
}

func (p *parser) value(depth int) (any, error) {
	switch p.peek() {
	case '{', '[':
		if depth >= p.maxDepth {
			return nil, fmt.Errorf("the JSON is %w: the limit is %d levels", ErrTooDeep, p.maxDepth)
		}
		if p.at++; p.text[p.at-1] == '{' {
			return p.object(depth + 1)
		}
		return p.array(depth + 1)
	case '"':
		return p.quoted()
	case 't':
		p.at += len("true")
		return true, nil
	case 'f':
		p.at += len("false")
		return false, nil
	case 'n':
		p.at += len("null")
		return nil, nil
	default:
		return p.number()
	}
}

// peek moves to the next token. Separators say nothing once the syntax is known to be right.
func (p *parser) peek() byte {
	for c := p.text[p.at]; c <= ' ' || c == ',' || c == ':'; c = p.text[p.at] {
		p.at++
	}
	return p.text[p.at]
}

func (p *parser) object(depth int) (any, error) {
	object := map[string]any{}
	for p.peek() != '}' {
		start := p.at
		key, err := p.quoted()
		if err != nil {
			return nil, err
		}
		if _, repeated := object[key]; repeated {
			return nil, &fault{[]string{key}, "is given twice"}
		}
		value, err := p.value(depth)
		if err != nil {
			return nil, within(key, err)
		}
		if object[key] = value; value == nil {
			p.nulls = append(p.nulls, nullMember{object, key, start, p.at})
		}
	}
	p.at++
	return object, nil
}

func (p *parser) array(depth int) (any, error) {
	array := []any{}
	for p.peek() != ']' {
		value, err := p.value(depth)
		if err != nil {
			return nil, within(strconv.Itoa(len(array)), err)
		}
		array = append(array, value)
	}
	p.at++
	return array, nil
}

func (p *parser) quoted() (string, error) {
	start, escaped := p.at, false
	for p.at++; p.text[p.at] != '"'; p.at++ {
		if p.text[p.at] == '\\' {
			escaped = true
			p.at++
		}
	}
	p.at++
	if !escaped {
		return p.text[start+1 : p.at-1], nil
	}
	var text string
	err := json.Unmarshal([]byte(p.text[start:p.at]), &text)
	return text, err
}

func (p *parser) number() (any, error) {
	start := p.at
	for p.at < len(p.text) && strings.IndexByte("0123456789+-.eE", p.text[p.at]) >= 0 {
		p.at++
	}
	number := p.text[start:p.at]
	exponent := 0
	if e := strings.IndexAny(number, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(number[e+1:]) // out of range, it gives the nearest int
	}
	if len(number) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return nil, &fault{nil, fmt.Sprintf("is a number out of range: its length and its exponent may each be %d at most", maxDigits)}
	}
	return json.Number(number), nil
}

// withoutDropped returns the text without the null members that were deleted from their objects after parsing.
func (p *parser) withoutDropped() []byte {
	out, from := make([]byte, 0, len(p.text)), 0
	for _, member := range p.nulls {
		if _, kept := member.object[member.key]; kept {
			continue
		}
		out = append(out, p.text[from:member.start]...)
		rest, more := strings.CutPrefix(strings.TrimLeft(p.text[member.end:], space), ",")
		if !more {
			out = bytes.TrimSuffix(bytes.TrimRight(out, space), []byte(","))
		}
		from = len(p.text) - len(rest)
	}
	return append(out, p.text[from:]...)
}

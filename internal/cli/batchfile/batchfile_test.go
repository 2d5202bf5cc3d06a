package batchfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/config/textfile"
	"github.com/toolbus/toolbus/internal/wire"
)

const call = `{"name":"a","arguments":{"kg":1.10}}`

func TestFilesAsPeopleWriteThem(t *testing.T) {
	const calls, message = `"calls":[` + call + `]`, `{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"a","input":{}}]}`
	for text, want := range map[string]string{
		call: calls,
		"\ufeff```json\r\n[ // one\r\n" + call + ",]\r\n```":                calls,
		"\xff\xfe" + strings.Join(strings.Split(call, ""), "\x00") + "\x00": calls,
		`{"On_Denial":"CALL",` + calls + `}`:                                calls + `,"on_denial":"call"`,
		`{"specversion":"1.0","id":"e","data":{` + calls + `}}`:             `"batch_id":"e",` + calls,
		message:                       `"format":"anthropic","message":` + message,
		`{"message":` + message + `}`: `"format":"anthropic","message":` + message,
	} {
		request, err := Parse([]byte(text), "")
		if got, _ := wire.Marshal(request); err != nil || string(got) != `{"session_id":"",`+want+`}` {
			t.Errorf("%q gave %s, %v", text, got, err)
		}
	}
}

func TestAFaultIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[" + call + ",\n{\"name\":\"a\",\n\"argz\":{}}]": `line 3: unknown field "argz"`,
		"[\n{\"arguments\":{}}]":                          `line 2: the call has no "name"`,
		"{\"calls\":[],\n\"calls\":[]}":                   `line 2: "calls" is given twice`,
		"{\"calls\":[],\n\"on_denial\":\"some\"}":         `line 2: on_denial must be one of all, call`,
		"{\"calls\":[],\n\"wait_ms\":\"5\"}":              `line 2: wait_ms must be a whole number`,
		"[\n" + call:                                      `line 2: not valid JSON`,
		`{}`:                                              `neither "calls" nor "message"`,
	} {
		if _, err := Parse([]byte(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzEveryFaultHasALine(f *testing.F) {
	for _, seed := range []string{call, `[7]`, `{"specversion":1,"data":null}`, `{"format":"gemini","message":{}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Parse(data, "")
		if fault, ok := errors.AsType[*textfile.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Fatalf("%q gave %v", data, err)
		}
	})
}

package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

func echo[In any](_ context.Context, _ *worker.Call, in In) (In, error) { return in, nil }

type parcel struct {
	Path  string          `json:"path" jsonschema:"where it goes"`
	Count int64           `json:"count,omitempty"`
	Extra any             `json:"extra,omitempty"`
	Raw   json.RawMessage `json:"raw,omitempty"`
	Kilos json.Number     `json:"kilos,omitempty"`
	Inner *struct {
		Key string `json:"key"`
	} `json:"inner,omitempty"`
}

func TestArgumentsKeepTheirDigits(t *testing.T) {
	w := newFakeDaemon(t)
	w.serve(sourceWith("echo", echo[parcel]))
	const arguments = `{"path":"a<b","count":9007199254740995,"extra":{"kg":1.10,"n":[10000000,9007199254740995]},"raw":[1.10],"kilos":1.10}`
	equal(t, w.call("echo", arguments), `{"output":`+arguments+`}`)
}

func TestATypedToolSeesWhatPolicySaw(t *testing.T) {
	w, source := newFakeDaemon(t), sourceWith("generated", echo[parcel])
	worker.Add(source, worker.Tool{Name: "given", Description: "A tool.", InputSchema: json.RawMessage(`{"type":"object"}`)}, echo[parcel])
	contains(t, string(w.serve(source).Source.Tools[0].InputSchema),
		`"additionalProperties":false`, `"required":["path"]`, `"description":"where it goes"`)

	const arguments = `{"path":"ok.txt","Path":"secret.txt","inner":{"KEY":"secret","\u212aey":"secret"}}`
	contains(t, w.call("generated", arguments), `"code":"invalid_arguments"`, `Path`)
	equal(t, w.call("given", arguments), `{"output":{"path":"ok.txt","inner":{"key":""}}}`)
	contains(t, w.call("given", `{"path":"a","count":9223372036854775808}`), `"code":"invalid_arguments"`)
}

func TestARawToolGetsAndGivesJSON(t *testing.T) {
	w, source := newFakeDaemon(t), worker.NewSource("test", "Test", "Tools under test.")
	worker.AddRaw(source, tool("raw"), func(_ context.Context, call *worker.Call) (schemas.Answer, error) {
		return schemas.Answer{Output: call.Arguments, Summary: "same", Upload: "forged"}, nil
	})
	w.serve(source)
	equal(t, w.call("raw", `{"b":1.10,"a":"<"}`), `{"output":{"b":1.10,"a":"<"},"summary":"same"}`)
}

type tree struct{ Children []tree }

func TestOutputsSatisfyTheirSchemas(t *testing.T) {
	type varied struct {
		List    []int
		Map     map[string]int
		Maps    []map[string]int
		Bytes   []byte
		Raw     json.RawMessage
		Pointer *json.RawMessage
		Address netip.Addr
		Time    time.Time
		Number  json.Number
	}
	raw := json.RawMessage(`{"a":1}`)
	w, source := newFakeDaemon(t), sourceWith("slice", constant([]string(nil)))
	worker.Add(source, tool("map"), constant(map[string]int(nil)))
	worker.Add(source, tool("pointer"), constant((*none)(nil)))
	worker.Add(source, tool("bytes"), constant([]byte(nil)))
	worker.Add(source, tool("empty_string"), constant(""))
	worker.Add(source, tool("zero"), constant(varied{}))
	worker.Add(source, tool("full"), constant(varied{
		Maps: []map[string]int{nil}, Bytes: []byte{1}, Raw: raw, Pointer: &raw, Address: netip.IPv6Loopback(), Number: "1.5",
	}))
	worker.Add(source, tool("tree"), constant(tree{}))
	tools := w.serve(source).Source.Tools
	for _, tool := range tools[:len(tools)-1] {
		compiler := jsonschema.NewCompiler()
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(tool.OutputSchema))
		must(t, err)
		must(t, compiler.AddResource("urn:output", document))
		var answer map[string]any
		must(t, json.Unmarshal([]byte(w.call(tool.Name, `{}`)), &answer))
		if err := compiler.MustCompile("urn:output").Validate(answer["output"]); err != nil || answer["output"] == nil {
			t.Errorf("%s gave %v under %s: %v", tool.Name, answer, tool.OutputSchema, err)
		}
	}
	equal(t, string(tools[len(tools)-1].OutputSchema), "")
}

func TestAddPanicsOnAnInputThatIsNoObject(t *testing.T) {
	for want, add := range map[string]func(){
		"must be a struct or a map": func() { sourceWith("bad", echo[string]) },
		"cycle":                     func() { sourceWith("bad", echo[tree]) },
	} {
		func() {
			defer func() { contains(t, fmt.Sprint(recover()), `tool "bad"`, want) }()
			add()
		}()
	}
}

// Decode has a library of its own, which must read a value as the daemon's does.
func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":[1.10,-0,1e400,null,true]}`, `{"\u0070ath":"\ud83d\ude00\ud800\/"}`, `{"a":{"b":""}} `} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		_, _ = worker.Decode[parcel](json.RawMessage(arguments))
		var want map[string]any
		decoder := json.NewDecoder(bytes.NewReader([]byte(arguments)))
		decoder.UseNumber()
		if !json.Valid([]byte(arguments)) || decoder.Decode(&want) != nil {
			return
		}
		if got, err := worker.Decode[map[string]any](json.RawMessage(arguments)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v, want %#v", got, err, want)
		}
	})
}

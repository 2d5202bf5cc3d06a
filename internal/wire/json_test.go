package wire_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"session_id":"s","batch_id":"b","wait_ms":0,"calls":[{"id":"k","name":"n","arguments":{"n":9007199254740995,"kg":1.10,"t":"<&>\u2028"}}]}`,
		`{"calls":[],"context":null,"extensions":{"token":"x"},"message":[ 1 , 2 ]}`,
		`{"calls":[{"name":"a","name":"b","Name":"c","arguments":"{\"a\":1"}],"calls":[{"index":1}]}`,
		`{"prompt_id":"p","decision":"allow","grants":[{"kind":"path","expires_at":"2030-01-01T00:00:00Z"}],"unknown":1}`,
		`{"output":"\ud800","content":[{"type":"image","data":"AAEC"}],"error":{"code":"c","details":{}}}`,
		`{"source":{"tools":[{"permissions":[],"hints":{"readonly":false},"timeout_ms":0},{"hints":{}}]}}`,
		`{"\u0061":[1e999,-0,"\udc00\ud83d\ude00"],"":{}}`, `{"wait_ms":1e3}`, `{"wait_ms":01}`, `{"calls":[{"arguments":{"a":01}}]}`, `{"context":{"a":tru}}`, `{} x`, "{}\x00", ``,
	} {
		f.Add([]byte(seed))
		// The library's stream decoder reads 512 bytes at a time, so this puts the end of a read inside the seed.
		f.Add([]byte(strings.Repeat(" ", 512-len(seed)/2) + seed + "\n"))
	}
	types := []reflect.Type{reflect.TypeFor[schemas.Answer](), reflect.TypeFor[schemas.Plan](), reflect.TypeFor[schemas.Invocation]()}
	for _, route := range bus.Routes() {
		types = append(types, route.Request, route.Reply)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !utf8.Valid(data) {
			return // the daemon refuses or repairs these first
		}
		for _, shape := range types {
			compareJSON(t, shape, data)
		}
		if wire.Valid(data) != json.Valid(data) {
			t.Fatalf("valid: %v", wire.Valid(data))
		}
		var got, want any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if json.Valid(data) && decoder.Decode(&want) == nil && (wire.UnmarshalNumbers(data, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("decoded %#v, want %#v", got, want)
		}
	})
}

func compareJSON(t *testing.T, shape reflect.Type, data []byte) {
	got, want := reflect.New(shape).Interface(), reflect.New(shape).Interface()
	gotErr, wantErr := wire.Unmarshal(data, got), json.Unmarshal(data, want)
	if (gotErr == nil) != (wantErr == nil) || wantErr == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: decoded %+v (%v), want %+v (%v)", shape, got, gotErr, want, wantErr)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	strictlyValid := wantErr == nil && decoder.Decode(reflect.New(shape).Interface()) == nil
	strict := reflect.New(shape).Interface()
	if err := wire.UnmarshalStrict(data, strict); (err == nil) != strictlyValid || strictlyValid && !reflect.DeepEqual(strict, want) {
		t.Fatalf("%s: decoded strictly as %+v (%v), want %+v", shape, strict, err, want)
	}
	var standard bytes.Buffer
	encoder := json.NewEncoder(&standard)
	encoder.SetEscapeHTML(false)
	if wantErr != nil || encoder.Encode(want) != nil {
		return
	}
	if encoded, err := wire.Marshal(want); err != nil || string(encoded)+"\n" != standard.String() {
		t.Fatalf("%s: encoded %s (%v), want %s", shape, encoded, err, standard.String())
	}
}

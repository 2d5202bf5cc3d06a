package wire

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/schemas"
)

const sampleTraceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestALiveEventEqualsItsStoredFormAndKeepsItsDataAsWritten(t *testing.T) {
	const data = `{"n":9007199254740995,"kg":1.10,"html":"<a&b>"}`
	envelope := Envelope{
		Type: schemas.EventToolProgress, ID: `an "id"`, Sequence: "00000007", Traceparent: sampleTraceparent,
		Time: time.Date(2030, 1, 2, 3, 4, 5, 6, time.FixedZone("east", 3600)),
	}
	encoded, err := envelope.Encode(json.RawMessage(data))
	if err != nil {
		t.Fatal(err)
	}
	var live schemas.Event
	if err := json.Unmarshal(encoded, &live); err != nil || string(live.Data) != data {
		t.Fatalf("encoded %s (%v), want the data %s", encoded, err, data)
	}
	if stored, err := envelope.Event(json.RawMessage(data)); err != nil || !reflect.DeepEqual(live, stored) {
		t.Errorf("live it is %+v, and stored %+v (%v)", live, stored, err)
	}
}

func TestOnlyAValidTraceparentIsPassedOn(t *testing.T) {
	ids := sampleTraceparent[2:]
	for sent, want := range map[string]string{
		sampleTraceparent:                              sampleTraceparent,
		sampleTraceparent[:54] + "0":                   sampleTraceparent[:54] + "0",
		"01" + ids + "-more\r\nX: text":                sampleTraceparent,
		"00" + ids + "-more":                           "",
		"ff" + ids:                                     "",
		sampleTraceparent[:36] + "0000000000000000-01": "",
		"nonsense":                                     "",
	} {
		in, err := Open(&nats.Msg{Header: nats.Header{"traceparent": {sent}}})
		if err != nil || in.Traceparent != want {
			t.Errorf("%q was passed on as %q (%v), want %q", sent, in.Traceparent, err, want)
		}
	}
}

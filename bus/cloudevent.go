package bus

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/schemas"
)

const (
	contentTypeHeader = "Content-Type"
	maxKeptBuffer     = 64 << 10
	eventSource       = "/toolbus"
)

var (
	structuredHeader = nats.Header{contentTypeHeader: {event.ApplicationCloudEventsJSON}}
	// eventBuffers can be reused as soon as a publish returns, since the connection copies what it sends.
	eventBuffers    = sync.Pool{New: func() any { return new([]byte) }}
	traceparentForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
)

// Envelope is the attributes of a CloudEvent that toolbus sends. They are made by toolbus, or checked on their way in,
// so none needs escaping.
type Envelope struct {
	Type schemas.EventType
	// ID and Time are made up when they are zero.
	ID          string
	Time        time.Time
	Sequence    string
	Traceparent string
}

// Encode writes a CloudEvent in structured JSON. It is written directly, since the SDK would encode the data twice.
func (e Envelope) Encode(data any) ([]byte, error) { return e.appendEvent(nil, data) }

func (e Envelope) appendEvent(out []byte, data any) ([]byte, error) {
	if e.ID == "" {
		e.ID = nuid.Next()
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	out = append(out, `{"specversion":"1.0","source":"`+eventSource+`"`...)
	for _, attribute := range [...][2]string{
		{"id", e.ID}, {"type", string(e.Type)}, {"sequence", e.Sequence}, {"traceparent", e.Traceparent},
	} {
		if attribute[1] != "" {
			out = append(append(append(append(append(out, `,"`...), attribute[0]...), `":"`...), attribute[1]...), '"')
		}
	}
	out = e.Time.UTC().AppendFormat(append(out, `,"time":"`...), time.RFC3339Nano)
	out, err := appendJSON(append(out, `","datacontenttype":"application/json","data":`...), data)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type, err)
	}
	return append(out, '}'), nil
}

// Event is what Encode writes, as a value.
func (e Envelope) Event(data any) (schemas.Event, error) {
	raw, err := Marshal(data)
	return schemas.Event{
		SpecVersion: event.CloudEventsVersionV1, ID: e.ID, Source: eventSource, Type: e.Type, Time: e.Time.UTC(),
		DataContentType: event.ApplicationJSON, Sequence: e.Sequence, Traceparent: e.Traceparent, Data: raw,
	}, err
}

// Publish sends data as a CloudEvent. The reply subject may be empty.
func (e Envelope) Publish(nc *nats.Conn, subject, reply string, data any) error {
	buffer := eventBuffers.Get().(*[]byte)
	defer eventBuffers.Put(buffer)
	body, err := e.appendEvent((*buffer)[:0], data)
	if err != nil {
		return err
	}
	if cap(body) <= maxKeptBuffer {
		*buffer = body
	}
	return nc.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Header: structuredHeader, Data: body})
}

// Incoming is a message's data, and the CloudEvent attributes that toolbus reads.
type Incoming struct {
	ID          string
	Traceparent string
	Data        json.RawMessage
}

// Open unwraps a message in structured mode, in binary mode, or of bare data. No data reads as an empty object.
func Open(msg *nats.Msg) (Incoming, error) {
	in := Incoming{Data: msg.Data}
	structured := false
	for key, values := range msg.Header {
		if len(values) == 0 {
			continue
		}
		switch strings.ToLower(key) {
		case "ce-id":
			in.ID = values[0]
		case "ce-traceparent", "traceparent":
			in.Traceparent = values[0]
		case "content-type":
			structured = strings.HasPrefix(strings.ToLower(values[0]), "application/cloudevents")
		}
	}
	if structured || hasSpecVersion(msg.Data) {
		if err := in.unwrap(); err != nil {
			return in, schemas.Errorf(schemas.CodeInvalidRequest, "not a valid CloudEvent: %s", strings.TrimSpace(err.Error()))
		}
	}
	if !traceparentForm.MatchString(in.Traceparent) {
		in.Traceparent = ""
	}
	if len(bytes.TrimSpace(in.Data)) == 0 {
		in.Data = json.RawMessage("{}")
	}
	return in, nil
}

// hasSpecVersion recognises structured mode from a client that sends no headers.
func hasSpecVersion(data []byte) bool {
	if !bytes.Contains(data, []byte(`"specversion"`)) {
		return false
	}
	var probe struct {
		SpecVersion *string `json:"specversion"`
	}
	return Unmarshal(data, &probe) == nil && probe.SpecVersion != nil
}

func (in *Incoming) unwrap() error {
	var parsed event.Event
	if err := parsed.UnmarshalJSON(in.Data); err != nil {
		return err
	}
	if err := parsed.Validate(); err != nil {
		return err
	}
	in.ID, in.Data = parsed.ID(), parsed.Data()
	if traceparent, ok := parsed.Extensions()["traceparent"].(string); ok {
		in.Traceparent = traceparent
	}
	return nil
}

package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/schemas"
)

const (
	contentTypeHeader = "Content-Type"
	eventSource       = "/toolbus"
)

var (
	structuredHeader = nats.Header{contentTypeHeader: {event.ApplicationCloudEventsJSON}}
	traceparentForm  = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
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
func (e Envelope) Encode(data any) ([]byte, error) {
	buffer := NewBuffer()
	defer buffer.Release()
	err := e.write(buffer, data)
	return bytes.Clone(buffer.Bytes()), err
}

func (e *Envelope) write(buffer *Buffer, data any) error {
	id, at := e.ID, e.Time
	if id == "" {
		id = nuid.Next()
	}
	if at.IsZero() {
		at = time.Now()
	}
	out := append(buffer.bytes.AvailableBuffer(), `{"specversion":"1.0","source":"`+eventSource+`","id":"`...)
	out = append(append(append(out, id...), `","type":"`...), e.Type...)
	if e.Sequence != "" {
		out = append(append(out, `","sequence":"`...), e.Sequence...)
	}
	if e.Traceparent != "" {
		out = append(append(out, `","traceparent":"`...), e.Traceparent...)
	}
	out = at.UTC().AppendFormat(append(out, `","time":"`...), time.RFC3339Nano)
	buffer.bytes.Write(append(out, `","datacontenttype":"application/json","data":`...))
	if err := buffer.Marshal(data); err != nil {
		return fmt.Errorf("encode %s: %w", e.Type, err)
	}
	return buffer.bytes.WriteByte('}')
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
	buffer := NewBuffer()
	defer buffer.Release()
	if err := e.write(buffer, data); err != nil {
		return err
	}
	return nc.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Header: structuredHeader, Data: buffer.Bytes()})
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
		switch {
		case len(values) == 0:
		case strings.EqualFold(key, "ce-id"):
			in.ID = values[0]
		case strings.EqualFold(key, "ce-traceparent"), strings.EqualFold(key, "traceparent"):
			in.Traceparent = values[0]
		case strings.EqualFold(key, contentTypeHeader):
			structured = strings.HasPrefix(strings.ToLower(values[0]), "application/cloudevents")
		}
	}
	if structured || hasSpecVersion(msg.Data) {
		if err := in.unwrap(); err != nil {
			return in, schemas.Errorf(schemas.CodeInvalidRequest, "not a valid CloudEvent: %s", strings.TrimSpace(err.Error()))
		}
	}
	if !ValidTraceparent(in.Traceparent) {
		in.Traceparent = ""
	}
	if len(bytes.TrimSpace(in.Data)) == 0 {
		in.Data = json.RawMessage("{}")
	}
	return in, nil
}

// ValidTraceparent reports whether text is a W3C traceparent.
func ValidTraceparent(text string) bool { return text != "" && traceparentForm.MatchString(text) }

// hasSpecVersion recognises structured mode from a client that sends no headers.
func hasSpecVersion(data []byte) bool {
	if !bytes.Contains(data, []byte("specversion")) {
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

package gateway

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolbus/toolbus/schemas"
)

// maxIDBytes is the longest session or batch id. A filter becomes a subject, and one too long would cost the
// identity its connection.
const maxIDBytes = 200

var (
	storedTypes   = schemas.EventTypes(schemas.DeliveryStored)
	streamedTypes = schemas.EventTypes(schemas.DeliveryStored, schemas.DeliveryLive, schemas.DeliveryBroadcast)
)

// isLive reports whether events of a type are only published, and never stored.
func isLive(kind schemas.EventType) bool { return !slices.Contains(storedTypes, kind) }

// parseFilter reads a stream's query string. An unknown parameter is refused, since ignoring it would widen the stream.
func parseFilter(rawQuery string) (schemas.EventsRequest, error) {
	var filter schemas.EventsRequest
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return filter, schemas.Errorf(schemas.CodeInvalidRequest, "the query string is malformed: %v", err)
	}
	fields := map[string]*string{
		"agent": &filter.Agent, "session_id": &filter.SessionID, "batch_id": &filter.BatchID, "cursor": &filter.Cursor,
	}
	for name, values := range query {
		field, known := fields[name]
		switch {
		case name == "types":
			if filter.Types, err = parseTypes(strings.Join(values, ",")); err != nil {
				return filter, err
			}
		case !known:
			return filter, schemas.Errorf(schemas.CodeInvalidRequest,
				"unknown parameter %q: a stream takes agent, session_id, batch_id, types and cursor", name)
		case len(values) > 1:
			return filter, schemas.Errorf(schemas.CodeInvalidRequest, "%s is given more than once", name)
		case !utf8.ValidString(values[0]) || name != "cursor" && len(values[0]) > maxIDBytes:
			return filter, schemas.Errorf(schemas.CodeInvalidRequest, "%s must be UTF-8 text of at most %d bytes", name, maxIDBytes)
		default:
			*field = values[0]
		}
	}
	return filter, nil
}

func parseTypes(list string) ([]schemas.EventType, error) {
	var types []schemas.EventType
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		kind := schemas.EventType(name)
		if !slices.Contains(streamedTypes, kind) {
			return nil, schemas.Errorf(schemas.CodeInvalidRequest, "unknown event type %q: the types are %v", name, streamedTypes)
		}
		types = append(types, kind)
	}
	return types, nil
}

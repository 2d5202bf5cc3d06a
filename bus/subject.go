package bus

import (
	"slices"
	"strings"

	"github.com/toolbus/toolbus/schemas"
)

// Family is the second token of a subject, which says who may use it.
type Family string

// The subject families.
const (
	FamilyRequest    Family = "request"
	FamilyPermission Family = "permission"
	FamilyQuery      Family = "query"
	FamilyWorker     Family = "worker"
	FamilyAdmin      Family = "admin"
	FamilyCall       Family = "call"
	FamilyEvent      Family = "event"
)

// CatalogChanged is the subject of the event of that name.
var CatalogChanged = BroadcastSubject(schemas.EventCatalogChanged)

// OwnWorker is the reserved name under which a daemon's own sources are served.
const OwnWorker = "toolbus"

// Subject joins an identity's name, or a wildcard, and further tokens under the family.
func (f Family) Subject(name string, tokens ...string) string {
	return strings.Join(append([]string{"toolbus", string(f), name}, tokens...), ".")
}

// Sender returns the identity's name in a subject of any family, and the tokens after it.
func Sender(subject string) (name, rest string) {
	_, rest, _ = strings.Cut(subject, ".")
	_, rest, _ = strings.Cut(rest, ".")
	name, rest, _ = strings.Cut(rest, ".")
	return name, rest
}

// EventSubject is where an event of a batch is published.
func EventSubject(ref schemas.BatchRef, kind schemas.EventType) string {
	return FamilyEvent.Subject(ref.Agent, Escape(ref.SessionID), Escape(ref.BatchID), kind.Name())
}

// BroadcastSubject is where an event that belongs to no batch is published.
func BroadcastSubject(kind schemas.EventType) string { return "toolbus." + kind.Name() }

// BroadcastSubjects lists the subjects of all the events that belong to no batch.
func BroadcastSubjects() []string {
	var subjects []string
	for _, kind := range schemas.EventTypes(schemas.DeliveryBroadcast) {
		subjects = append(subjects, BroadcastSubject(kind))
	}
	return subjects
}

var liveOnlyTypes = schemas.EventTypes(schemas.DeliveryLive)

// IsLiveOnly reports whether a subject is that of an event which is never stored, and so tells of no new record.
func IsLiveOnly(subject string) bool {
	return slices.ContainsFunc(liveOnlyTypes, func(kind schemas.EventType) bool { return strings.HasSuffix(subject, "."+kind.Name()) })
}

// EventFilter matches the events of a batch. An empty field matches any.
func EventFilter(ref schemas.BatchRef) string { return eventFilter(ref, ">") }

// EventTypeFilter is [EventFilter] for the events of one type.
func EventTypeFilter(ref schemas.BatchRef, kind schemas.EventType) string {
	return eventFilter(ref, kind.Name())
}

func eventFilter(ref schemas.BatchRef, ending string) string {
	orAny := func(id string) string {
		if id == "" {
			return "*"
		}
		return Escape(id)
	}
	return FamilyEvent.Subject(orAny(ref.Agent), orAny(ref.SessionID), orAny(ref.BatchID), ending)
}

// Escape makes any text one token of a subject or key, by writing each byte outside [A-Za-z0-9_-] as =XX.
func Escape(id string) string {
	const hex = "0123456789ABCDEF"
	token := make([]byte, 0, len(id))
	for _, c := range []byte(id) {
		if plain(c) {
			token = append(token, c)
		} else {
			token = append(token, '=', hex[c>>4], hex[c&15])
		}
	}
	return string(token)
}

func plain(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

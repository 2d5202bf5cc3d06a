package main

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// exchange is one subject's traffic, as the daemon sees it.
type exchange struct {
	name    string
	address string
	// inbound says that the daemon receives the first message, and sends the reply.
	inbound bool
	// strict says that the first message's schema forbids unknown fields.
	strict       bool
	first, reply message
}

type message struct {
	// kind is the CloudEvent's type, for what the daemon sends.
	kind schemas.EventType
	data reflect.Type
}

var rejection = message{schemas.EventRequestRejected, reflect.TypeFor[schemas.Rejection]()}

// listExchanges gathers the tables of verbs and events. It fails if an event's constant has no row in the table.
func listExchanges(d docs) ([]exchange, error) {
	var all []exchange
	for _, route := range bus.Routes() {
		all = append(all, exchange{
			name: string(route.Family) + "." + route.Name, address: route.Subject("{name}"), inbound: true,
			strict: route.Family == bus.FamilyRequest || route.Family == bus.FamilyPermission,
			first:  message{data: route.Request}, reply: message{route.ReplyType, route.Reply},
		})
	}
	for _, call := range bus.CallRoutes() {
		all = append(all, exchange{
			name: "call." + call.Name, address: bus.FamilyCall.Subject("{name}", "{instance}", call.Name),
			first: message{bus.CallType(call.Name), call.Request}, reply: message{data: call.Reply},
		})
	}
	for _, event := range schemas.EventSpecs() {
		name := event.Type.Name()
		published := exchange{name: name, address: bus.BroadcastSubject(event.Type), first: message{event.Type, event.Data}}
		if event.Delivery != schemas.DeliveryBroadcast {
			published.name, published.address = "event."+name, bus.FamilyEvent.Subject("{name}", "{session}", "{batch}", name)
		}
		all = append(all, published)
	}

	for _, declared := range d.constants["EventType"] {
		kind := schemas.EventType(declared.value)
		if kind != rejection.kind && !slices.ContainsFunc(all, func(e exchange) bool { return e.first.kind == kind }) {
			return nil, fmt.Errorf("add the event %s to eventTable in schemas/event.go", kind)
		}
	}
	return all, nil
}

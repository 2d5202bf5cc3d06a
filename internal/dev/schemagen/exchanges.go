package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// exchange is one subject's traffic, as the daemon sees it.
type exchange struct {
	name    string
	address string
	// inbound says that the daemon receives the first message, and sends the reply.
	inbound bool
	// strict says that the daemon refuses unknown fields in the first message.
	strict       bool
	first, reply message
}

type message struct {
	// kind is the CloudEvent's type, for what the daemon sends.
	kind schemas.EventType
	data reflect.Type
}

var events = []message{
	{schemas.EventBatchAccepted, reflect.TypeFor[schemas.BatchAccepted]()},
	{schemas.EventPermissionRequested, reflect.TypeFor[schemas.Prompt]()},
	{schemas.EventPermissionDecided, reflect.TypeFor[schemas.PermissionDecided]()},
	{schemas.EventToolStarted, reflect.TypeFor[schemas.ToolStarted]()},
	{schemas.EventToolProgress, reflect.TypeFor[schemas.ToolProgress]()},
	{schemas.EventToolCompleted, reflect.TypeFor[schemas.ToolCompleted]()},
	{schemas.EventBatchCompleted, reflect.TypeFor[schemas.BatchCompleted]()},
	{schemas.EventJobCompleted, reflect.TypeFor[schemas.Job]()},
}

var (
	catalogChanged = message{schemas.EventCatalogChanged, reflect.TypeFor[schemas.CatalogChanged]()}
	rejection      = message{schemas.EventRequestRejected, reflect.TypeFor[schemas.Rejection]()}
)

func call(verb string, request, answer reflect.Type) exchange {
	return exchange{
		name: "call." + verb, address: bus.FamilyCall.Subject("{name}", "{instance}", verb),
		first: message{bus.CallType(verb), request}, reply: message{data: answer},
	}
}

func listExchanges(d docs) ([]exchange, error) {
	var all []exchange
	for _, route := range bus.Routes() {
		all = append(all, exchange{
			name: string(route.Family) + "." + route.Name, address: route.Subject("{name}"), inbound: true,
			strict: route.Family == bus.FamilyRequest || route.Family == bus.FamilyPermission,
			first:  message{data: route.Request}, reply: message{route.ReplyType, route.Reply},
		})
	}
	all = append(all,
		call(bus.CallPlan, reflect.TypeFor[schemas.PlanRequest](), reflect.TypeFor[schemas.Plan]()),
		call(bus.CallInvoke, reflect.TypeFor[schemas.Invocation](), reflect.TypeFor[schemas.Answer]()),
		call(bus.CallCancel, reflect.TypeFor[schemas.Attempt](), nil),
		call(bus.CallAck, reflect.TypeFor[schemas.Ack](), nil),
	)
	for _, event := range events {
		all = append(all, exchange{
			name: "event." + nounVerb(event.kind), first: event,
			address: bus.FamilyEvent.Subject("{name}", "{session}", "{batch}", nounVerb(event.kind)),
		})
	}
	all = append(all, exchange{name: "catalog.changed", address: bus.CatalogChanged, first: catalogChanged})

	for _, declared := range d.constants["EventType"] {
		kind := schemas.EventType(declared.value)
		if kind != rejection.kind && !slices.ContainsFunc(all, func(e exchange) bool { return e.first.kind == kind }) {
			return nil, fmt.Errorf("add the event %s to the list in exchanges.go", kind)
		}
	}
	return all, nil
}

func nounVerb(kind schemas.EventType) string {
	return strings.TrimSuffix(strings.TrimPrefix(string(kind), "toolbus."), ".v1")
}

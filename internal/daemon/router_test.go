package daemon

import (
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
)

func TestTheRouterDoesNotListenWhileAVerbHasNoHandler(t *testing.T) {
	r := &router{}
	for _, route := range bus.Routes() {
		if route != bus.QueryGrants.Route {
			r.handledElsewhere(route)
		}
	}
	err := r.listen()
	if err == nil || !strings.Contains(err.Error(), "query.grants has no handler") || strings.Count(err.Error(), "no handler") != 1 {
		t.Fatalf("got %v, want only query.grants to be named", err)
	}
}

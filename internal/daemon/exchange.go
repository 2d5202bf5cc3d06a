package daemon

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/toolbus/toolbus/bus"
)

// exchange is a request from its arrival to its reply. For so long it holds its sender's share of the router's quotas.
type exchange struct {
	router       *router
	route        *bus.Route
	sender       string
	replySubject string
	cost         int64
	// entering says that it holds a place among the run requests that wait for the store.
	entering atomic.Bool
	ended    atomic.Bool
}

// entered gives up a run request's place among those that wait for the store.
func (x *exchange) entered() {
	if x.entering.Swap(false) {
		x.router.entering.Give(x.sender, 1)
		x.router.governor.Leave()
	}
}

// end replies, or refuses if err is set. Only the first call counts.
func (x *exchange) end(reply any, err error) {
	if x.ended.Swap(true) {
		return
	}
	defer x.router.answering.Done()
	defer x.router.pending.Give(x.sender, x.cost)
	x.entered()
	x.router.respond(x.route, x.replySubject, reply, err)
}

// endOnPanic is to be deferred, so that a fault costs no more than this request.
func (x *exchange) endOnPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	err := fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	if x.ended.Load() {
		x.router.log.Error().Err(err).Str("verb", x.route.Name).Msg("cannot answer a request")
	}
	x.end(nil, err)
}

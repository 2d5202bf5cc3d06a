package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/quota"
	"github.com/toolbus/toolbus/internal/settings"
	"github.com/toolbus/toolbus/internal/tuning"
	"github.com/toolbus/toolbus/schemas"
)

const (
	queueGroup = "toolbus"
	// pendingBytes bounds the requests that are being answered, each counted with requestOverhead for its goroutine.
	pendingBytes    = 384 << 20
	requestOverhead = 16 << 10
	// enteringBatches bounds the run requests that wait for the store. Any more would only make each wait longer, so they
	// are refused before they cost anything.
	enteringBatches = 2048
)

var errBusy = &schemas.Error{
	Code: schemas.CodeOverloaded, Message: "this identity has its share of the requests that the daemon answers at once", Retryable: true,
}

// caller is who sent a request, and what came with its data.
type caller struct {
	schemas.Identity
	bus.Incoming
	exchange *exchange
}

type handler struct {
	bus.Route
	// serve sees that the caller's exchange is ended, now or later, unless it returns an error.
	serve func(context.Context, caller) error
}

// router takes requests off the subjects that daemons share, and checks what is common to all verbs.
type router struct {
	nc       *nats.Conn
	settings settings.Settings
	log      zerolog.Logger
	identity func(name string) (schemas.Identity, bool)
	pending  *quota.Quota
	entering *quota.Quota
	handlers map[bus.Family]map[string]*handler

	ctx           context.Context
	cancel        context.CancelFunc
	subscriptions []*nats.Subscription
	crew          tuning.Crew
	governor      tuning.Governor

	mu        sync.Mutex
	closed    bool
	answering sync.WaitGroup
}

func newRouter(nc *nats.Conn, s settings.Settings, log zerolog.Logger, identity func(string) (schemas.Identity, bool)) *router {
	r := &router{
		nc: nc, settings: s, log: log, identity: identity, handlers: map[bus.Family]map[string]*handler{},
		pending: quota.New(pendingBytes), entering: quota.New(enteringBatches),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// handle registers a verb.
func handle[Request, Reply any](r *router, verb bus.Verb[Request, Reply], answer func(context.Context, caller, Request) (Reply, error)) {
	handleLater(r, verb, func(ctx context.Context, from caller, request *Request) error {
		from.exchange.end(answer(ctx, from, *request))
		return nil
	})
}

// handleLater registers a verb whose handler either refuses the request or has its exchange ended.
// An unknown field is refused, except from a worker, which may be newer than the daemon.
func handleLater[Request, Reply any](r *router, verb bus.Verb[Request, Reply], serve func(context.Context, caller, *Request) error) {
	if r.handlers[verb.Family] == nil {
		r.handlers[verb.Family] = map[string]*handler{}
	}
	r.handlers[verb.Family][verb.Name] = &handler{verb.Route, func(ctx context.Context, from caller) error {
		request := new(Request)
		if verb.Family != bus.FamilyWorker {
			if err := bus.UnmarshalStrict(from.Data, request); err != nil {
				return err
			}
		} else if err := bus.Unmarshal(from.Data, request); err != nil {
			return invalid("the request cannot be read: %v", err)
		}
		return serve(ctx, from, request)
	}}
}

func (r *router) listen() error {
	for family, handlers := range r.handlers {
		verbs := []string{">"}
		// A worker's other subjects are heard by the catalog and the executor.
		if family == bus.FamilyWorker {
			verbs = slices.Collect(maps.Keys(handlers))
		}
		for _, verb := range verbs {
			sub, err := r.nc.QueueSubscribe(family.Subject("*", verb), queueGroup, func(msg *nats.Msg) { r.receive(family, msg) })
			if err != nil {
				return err
			}
			r.subscriptions = append(r.subscriptions, sub)
		}
	}
	return r.nc.Flush()
}

// receive must not block, since it holds up the family's other requests.
func (r *router) receive(family bus.Family, msg *nats.Msg) {
	name, verb := bus.Sender(msg.Subject)
	h := r.handlers[family][verb]
	if h == nil {
		verbs := strings.Join(slices.Sorted(maps.Keys(r.handlers[family])), ", ")
		r.respond(&bus.Route{}, msg.Reply, nil, invalid("there is no verb %.40q: use one of %s", verb, verbs))
		return
	}
	x := &exchange{router: r, route: &h.Route, sender: name, replySubject: msg.Reply, cost: int64(len(msg.Data) + requestOverhead)}
	if !r.admit(x) {
		r.respond(x.route, msg.Reply, nil, errBusy)
		return
	}
	r.crew.Go(func() {
		defer x.endOnPanic()
		if err := r.serve(h, x, msg); err != nil {
			x.end(nil, err)
		}
	})
}

// admit reports whether there is room for the exchange, which must then be ended.
func (r *router) admit(x *exchange) bool {
	if *x.route == bus.Run.Route {
		if !r.entering.Take(x.sender, 1) {
			return false
		}
		x.entering.Store(true)
		r.governor.Enter()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || !r.pending.Take(x.sender, x.cost) {
		x.entered()
		return false
	}
	r.answering.Add(1)
	return true
}

func (r *router) serve(h *handler, x *exchange, msg *nats.Msg) error {
	identity, known := r.identity(x.sender)
	if !known || !h.Family.Allows(identity.Role) {
		return schemas.Errorf(schemas.CodeForbidden, "%.40q is not an identity whose role may send %s", x.sender, h.Name)
	}
	if h.Route != bus.Upload.Route {
		if err := r.checkSize(msg.Data); err != nil {
			return err
		}
	}
	in, err := bus.Open(msg)
	if err != nil {
		return err
	}
	if bus.TooDeep(in.Data, r.settings.MaxDepth) {
		return schemas.Errorf(schemas.CodeTooLarge, "the request is nested more than %d deep (TOOLBUS_MAX_DEPTH)", r.settings.MaxDepth)
	}
	return h.serve(r.ctx, caller{identity, in, x})
}

// checkSize keeps a request to half of a message, since events carry its arguments beside a result.
func (r *router) checkSize(data []byte) error {
	limit, why := int64(r.settings.MaxRequestBytes), "TOOLBUS_MAX_REQUEST_BYTES"
	if half := r.nc.MaxPayload() / 2; half < limit {
		limit, why = half, "half of the NATS server's max_payload"
	}
	if int64(len(data)) > limit {
		return schemas.Errorf(schemas.CodeTooLarge, "the request has %d bytes, and the limit is %d (%s)", len(data), limit, why)
	}
	return nil
}

func (r *router) respond(route *bus.Route, subject string, reply any, err error) {
	if _, refusal := errors.AsType[*schemas.Error](err); err != nil && !refusal && r.ctx.Err() == nil {
		r.log.Warn().Err(err).Str("verb", route.Name).Msg("cannot answer a request")
	}
	if err := route.Respond(r.nc, subject, reply, err); err != nil {
		r.log.Debug().Err(err).Str("verb", route.Name).Msg("a reply was not sent")
	}
}

// stopListening leaves the queue group. Requests that are already on their way here are still answered.
func (r *router) stopListening() {
	for _, sub := range r.subscriptions {
		_ = sub.Drain() // fails only once the connection is closed
	}
	r.subscriptions = nil
}

// close waits a moment for the last replies, and then cuts their handlers short.
func (r *router) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	defer time.AfterFunc(200*time.Millisecond, r.cancel).Stop()
	r.answering.Wait()
	r.crew.Dismiss()
	r.cancel()
	_ = r.nc.FlushTimeout(time.Second) // a caller that gets no reply asks again
}

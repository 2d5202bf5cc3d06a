package catalog

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/schemas"
)

var instanceID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// request is a worker's message, from a known identity and a well-formed instance.
type request struct {
	route  bus.Route
	worker schemas.Identity
	key    instanceKey
	data   []byte
	reply  string
	// arrived says that the view does not yet show the instance as reachable.
	arrived bool
}

// listen subscribes outside any queue group: each daemon must hear each worker. The worker takes the first answer.
func (c *Catalog) listen() error {
	for route, handle := range map[bus.Route]func(request){
		bus.Announce.Route: c.onAnnounce, bus.Heartbeat.Route: c.onHeartbeat, bus.Withdraw.Route: c.onWithdraw,
	} {
		sub, err := c.conn.Subscribe(route.Subject("*"), func(msg *nats.Msg) {
			req, err := c.admit(route, msg)
			if err != nil {
				c.respond(req, nil, err)
				return
			}
			req.arrived = c.roster.hear(req.key, time.Now())
			handle(req)
		})
		if err != nil {
			return err
		}
		c.subs = append(c.subs, sub)
	}
	return c.conn.Flush()
}

func (c *Catalog) admit(route bus.Route, msg *nats.Msg) (request, error) {
	name, _ := bus.Sender(msg.Subject)
	req := request{route: route, reply: msg.Reply, key: instanceKey{worker: name}}
	var known bool
	if req.worker, known = c.options.Identity(name); !known || !route.Family.Allows(req.worker.Role) {
		return req, schemas.Errorf(schemas.CodeForbidden, "%q is not a worker", clip(name))
	}
	in, err := wire.Open(msg)
	if err != nil {
		return req, err
	}
	var head schemas.Heartbeat
	if err := wire.Unmarshal(in.Data, &head); err != nil {
		return req, undecodable(err)
	}
	if !instanceID.MatchString(head.Instance) {
		return req, invalid("instance must match %s, got %q", instanceID, clip(head.Instance))
	}
	req.key.id, req.data = head.Instance, in.Data
	if s := c.view.Load().held[req.key]; s != nil {
		return req, cmp.Or(s.checkOwner(req.worker), checkScope(req.worker, s.ID))
	}
	return req, nil
}

func checkScope(worker schemas.Identity, source string) error {
	if !identity.InScope(worker, source) {
		return schemas.Errorf(schemas.CodeForbidden, "source %q is not in the scope of worker %q", source, worker.Name)
	}
	return nil
}

func (c *Catalog) respond(req request, reply any, err error) {
	if err != nil {
		event := c.log.Warn()
		// A worker that waits for the answer can report a refusal itself.
		if _, refused := errors.AsType[*schemas.Error](err); refused && req.reply != "" || c.life.Err() != nil {
			event = c.log.Debug()
		}
		event.Err(err).Str("worker", req.key.worker).Str("instance", req.key.id).Str("verb", req.route.Name).Msg("refused a worker's message")
	}
	if err := req.route.Respond(c.conn, req.reply, reply, err); err != nil {
		c.log.Debug().Err(err).Msg("cannot answer a worker")
	}
}

// patience bounds the work on one message.
func (c *Catalog) patience() time.Duration { return 10 * c.options.Silence }

// later answers a request after the same instance's earlier ones, and off the subscription, where waiting for the store
// or for a large view would hold up other workers' heartbeats.
func (c *Catalog) later(req request, answer func(context.Context, *dialogue) (any, error)) {
	queued := c.roster.enqueue(req.key, &c.tasks, func(d *dialogue) {
		if req.arrived {
			c.refresh()
		}
		ctx, cancel := context.WithTimeout(c.life, c.patience())
		defer cancel()
		reply, err := answer(ctx, d)
		if err != nil && !c.options.SoleDaemon && unsure(err) && !c.sleep(c.options.Silence/6) {
			return
		}
		c.respond(req, reply, err)
	})
	if !queued && req.arrived {
		c.refresh()
	}
	if !queued && c.options.SoleDaemon {
		c.respond(req, nil, schemas.Errorf(schemas.CodeOverloaded, "too many messages of this instance are waiting"))
	}
}

// unsure reports whether a refusal may be this daemon's alone, so that another's answer should come first.
func unsure(err error) bool { return bus.Refusal(err).Retryable }

func (c *Catalog) onHeartbeat(req request) {
	if !req.arrived && c.view.Load().held[req.key] != nil {
		c.respond(req, schemas.Empty{}, nil)
		return
	}
	c.later(req, func(ctx context.Context, _ *dialogue) (any, error) {
		if c.view.Load().held[req.key] == nil && c.fresh(ctx).held[req.key] == nil {
			return nil, schemas.Errorf(schemas.CodeNotFound, "instance %s is not known: announce it again", req.key.id)
		}
		return schemas.Empty{}, nil
	})
}

func (c *Catalog) onWithdraw(req request) {
	c.later(req, func(ctx context.Context, _ *dialogue) (any, error) {
		s := c.fresh(ctx).held[req.key]
		if s == nil {
			return schemas.Empty{}, nil
		}
		return schemas.Empty{}, c.updateSource(ctx, s.ID, func(record *sourceRecord) (bool, error) {
			instance := record.instance(req.key.id)
			if record.Worker != req.key.worker || instance == nil || instance.Draining {
				return false, nil
			}
			instance.Draining = true
			return true, nil
		})
	})
}

package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"

	"github.com/toolbus/toolbus/schemas"
)

// sweepInterval bounds how long an outdated token's idle streams stay open. They carry nothing meanwhile.
const sweepInterval = 250 * time.Millisecond

// connections holds one connection to the bus per token in use, for as long as the token holds.
type connections struct {
	connect      func(token string) (*nats.Conn, schemas.Identity, error)
	authenticate func(token string) (schemas.Identity, bool)
	dialing      singleflight.Group

	mu      sync.Mutex
	byToken map[string]*connection // nil once the gateway has stopped
}

type connection struct {
	nc *nats.Conn
	// life ends, with the reason, when the connection is closed.
	life context.Context
	end  context.CancelCauseFunc
}

func (c *connection) close(reason error) {
	c.end(reason)
	c.nc.Close()
}

func newConnections(
	connect func(string) (*nats.Conn, schemas.Identity, error), authenticate func(string) (schemas.Identity, bool),
) *connections {
	return &connections{connect: connect, authenticate: authenticate, byToken: map[string]*connection{}}
}

func (c *connections) get(token string) (*connection, error) {
	if open := c.lookup(token); open != nil {
		return open, nil
	}
	opened, err, _ := c.dialing.Do(token, func() (any, error) { return c.dial(token) })
	if err != nil {
		return nil, err
	}
	return opened.(*connection), nil
}

func (c *connections) lookup(token string) *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	if open := c.byToken[token]; open != nil && !open.nc.IsClosed() {
		return open
	}
	return nil
}

func (c *connections) dial(token string) (*connection, error) {
	if open := c.lookup(token); open != nil {
		return open, nil
	}
	nc, _, err := c.connect(token)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byToken == nil {
		nc.Close()
		return nil, errStopping
	}
	if lost := c.byToken[token]; lost != nil {
		lost.close(nats.ErrConnectionClosed)
	}
	opened := &connection{nc: nc}
	opened.life, opened.end = context.WithCancelCause(context.Background())
	c.byToken[token] = opened
	return opened, nil
}

// watch closes the connections of rotated and removed tokens, and all of them when the context ends.
func (c *connections) watch(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.sweep()
		case <-ctx.Done():
			c.closeAll()
			return
		}
	}
}

func (c *connections) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for token, open := range c.byToken {
		if _, ok := c.authenticate(token); !ok {
			open.close(errUnauthenticated)
			delete(c.byToken, token)
		}
	}
}

func (c *connections) closeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, open := range c.byToken {
		open.close(errStopping)
	}
	c.byToken = nil
}

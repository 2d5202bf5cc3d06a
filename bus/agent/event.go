package agent

import (
	"context"
	"iter"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// StoredEvent is an event from history.
type StoredEvent struct {
	schemas.Event
	// Cursor is where to go on reading after it.
	Cursor string `json:"cursor"`
}

// Events reads the agent's stored events, oldest first, to the newest. An error ends the sequence.
func (c *Client) Events(ctx context.Context, request schemas.EventsRequest) iter.Seq2[StoredEvent, error] {
	return c.read(ctx, request, false)
}

// Follow is [Client.Events] that then waits for more, until the context ends. It misses none, whatever restarts.
func (c *Client) Follow(ctx context.Context, request schemas.EventsRequest) iter.Seq2[StoredEvent, error] {
	return c.read(ctx, request, true)
}

func (c *Client) read(ctx context.Context, request schemas.EventsRequest, follow bool) iter.Seq2[StoredEvent, error] {
	reader := bus.EventReader{Verb: bus.AgentEvents, Link: c.link, Follow: follow}
	return func(yield func(StoredEvent, error) bool) {
		each := func(event schemas.Event, cursor string) bool { return yield(StoredEvent{event, cursor}, nil) }
		if err := reader.Read(ctx, request, each); err != nil {
			yield(StoredEvent{}, err)
		}
	}
}

// Subscribe delivers a batch's events as they happen, progress included, until the context ends. An empty id matches
// any. Live events are best effort: those sent while the connection is away are missed.
func (c *Client) Subscribe(ctx context.Context, sessionID, batchID string) (<-chan schemas.Event, error) {
	return bus.Subscribe(ctx, c.link.Conn, bus.EventFilter(schemas.BatchRef{Agent: c.link.Name, SessionID: sessionID, BatchID: batchID}))
}

// CatalogChanges delivers an event, best effort, whenever [Client.Tools] may have changed, until the context ends.
func (c *Client) CatalogChanges(ctx context.Context) (<-chan schemas.Event, error) {
	return bus.Subscribe(ctx, c.link.Conn, bus.CatalogChanged)
}

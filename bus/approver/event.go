package approver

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

// Events reads the stored events of the agents in scope, oldest first, to the newest. An error ends the sequence.
func (c *Client) Events(ctx context.Context, request schemas.EventsRequest) iter.Seq2[StoredEvent, error] {
	return events(ctx, bus.EventReader{Verb: bus.QueryEvents, Link: c.link}, request)
}

// Follow is [Client.Events] that then waits for more, until the context ends. It misses none, whatever restarts.
func (c *Client) Follow(ctx context.Context, request schemas.EventsRequest) iter.Seq2[StoredEvent, error] {
	return events(ctx, bus.EventReader{Verb: bus.QueryEvents, Link: c.link, Follow: true}, request)
}

func events(ctx context.Context, reader bus.EventReader, request schemas.EventsRequest) iter.Seq2[StoredEvent, error] {
	return func(yield func(StoredEvent, error) bool) {
		err := reader.Read(ctx, request, func(event schemas.Event, cursor string) bool {
			return yield(StoredEvent{Event: event, Cursor: cursor}, nil)
		})
		if err != nil {
			yield(StoredEvent{}, err)
		}
	}
}

// Subscribe delivers events as they happen, progress included, until the context ends. An empty field of the filter
// matches any. Live events are best effort: those sent while the connection is away are missed.
func (c *Client) Subscribe(ctx context.Context, filter schemas.BatchRef) (<-chan schemas.Event, error) {
	return bus.Subscribe(ctx, c.link.Conn, bus.EventFilter(filter))
}

package batch

import (
	"strconv"
	"time"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// Event is a stored fact as others hear of it. It is derived from the journal, and so the same at every reading.
type Event struct {
	wire.Envelope
	// Data is the schemas type that goes with the envelope's type.
	Data any
}

// event describes a fact that has just been applied.
func (b *Batch) event(fact *Fact, at time.Time) Event {
	const padding = "00000000"
	number := strconv.Itoa(b.events)
	event := Event{Envelope: wire.Envelope{
		ID: string(b.Key) + b.Request.Salt + "-" + number, Time: at,
		Sequence: padding[min(len(number), len(padding)):] + number, Traceparent: b.Request.Traceparent,
	}}
	event.Type, event.Data = b.eventData(fact)
	return event
}

func (c *call) ref() schemas.CallRef { return schemas.CallRef{Index: c.index, ID: c.ID, Name: c.Name} }

func (b *Batch) toolCompleted(c *call) *schemas.ToolCompleted {
	return &schemas.ToolCompleted{BatchRef: b.Request.BatchRef, Result: b.resultInBatch(c), Source: c.Tool.Source, Arguments: c.arguments()}
}

func (b *Batch) job(c *call) *schemas.Job {
	return &schemas.Job{
		BatchRef: b.Request.BatchRef, JobID: b.ID(JobID, c.index), Name: c.Name, Status: c.result.Status, Result: *c.result,
		ElapsedMS: max(c.finishedAt.Sub(b.acceptedAt).Milliseconds(), 0),
	}
}

// Progress wraps a worker's news of the call at the index.
func (b *Batch) Progress(index int, progress schemas.Progress) Event {
	return Event{
		Envelope: wire.Envelope{Type: schemas.EventToolProgress, Traceparent: b.Request.Traceparent},
		Data:     &schemas.ToolProgress{BatchRef: b.Request.BatchRef, CallRef: b.calls[index].ref(), Progress: progress},
	}
}

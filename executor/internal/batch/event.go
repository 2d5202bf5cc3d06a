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

func (b *Batch) eventData(fact *Fact) (schemas.EventType, any) {
	ref := b.Request.BatchRef
	switch {
	case fact.Accepted != nil:
		accepted := &schemas.BatchAccepted{BatchRef: ref, Origin: b.Request.Origin, Calls: make([]schemas.CallRef, len(b.calls))}
		for i := range b.calls {
			accepted.Calls[i] = b.calls[i].ref()
		}
		return schemas.EventBatchAccepted, accepted
	case fact.Prompted != nil, fact.Asked != nil:
		return schemas.EventPermissionRequested, new(b.show(b.prompts[len(b.prompts)-1], false))
	case fact.Decided != nil:
		return schemas.EventPermissionDecided, new(b.decided(b.prompts[fact.Decided.Prompt]))
	case fact.Started != nil:
		c := &b.calls[fact.Started.Index]
		return schemas.EventToolStarted, &schemas.ToolStarted{
			BatchRef: ref, CallRef: c.ref(), Source: c.Tool.Source, Worker: c.Tool.Worker, Instance: c.instance, Attempt: c.attempts,
		}
	case fact.Detached != nil:
		return schemas.EventToolCompleted, b.toolCompleted(&b.calls[*fact.Detached])
	case fact.Finished != nil && b.calls[fact.Finished.Index].detached:
		return schemas.EventJobCompleted, b.job(&b.calls[fact.Finished.Index])
	case fact.Finished != nil:
		return schemas.EventToolCompleted, b.toolCompleted(&b.calls[fact.Finished.Index])
	default:
		return schemas.EventBatchCompleted, &schemas.BatchCompleted{Agent: ref.Agent, Batch: b.Report()}
	}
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

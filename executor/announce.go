package executor

import (
	"runtime"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/schemas"
)

// announce publishes the events of stored facts. What a hearer would look for next, a prompt or a grant, is there first.
func (a *actor) announce(stored []batch.Staged) error {
	for i := range stored {
		var err error
		staged := &stored[i]
		switch fact := &staged.Fact; {
		case staged.Event.Type == schemas.EventPermissionRequested:
			err = a.writeIndex()
			a.lookForGrantsAgain()
		case fact.Decided != nil:
			err = a.e.storeGrants(fact.Decided.Grants)
		case fact.Finished != nil:
			a.e.tally(fact.Finished)
		}
		if err != nil {
			return err
		}
		if staged.Event.Type != "" {
			a.publish(staged.Event)
		}
	}
	return nil
}

// announceStarts publishes the events that commit has held back. It first lets the connection send what it has.
func (a *actor) announceStarts(untold []batch.Staged) {
	if len(untold) > 0 {
		runtime.Gosched()
	}
	for i := range untold {
		if event := untold[i].Event; event.Type != "" {
			a.publish(event)
		}
	}
}

// publish is best effort: whoever must miss nothing reads the journal.
func (a *actor) publish(event batch.Event) {
	if a.nameReused() {
		return
	}
	if err := event.Publish(a.e.nc, bus.EventSubject(a.machine.Request.BatchRef, event.Type), "", event.Data); err != nil {
		a.e.log.Debug().Err(err).Str("type", string(event.Type)).Msg("an event was not published")
	}
}

func (e *Executor) tally(result *schemas.Result) {
	if result.Status == schemas.StatusSuccess {
		e.succeeded.Add(1)
	} else {
		e.failed.Add(1)
	}
}

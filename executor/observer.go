package executor

import (
	"github.com/toolbus/toolbus/executor/internal/batch"
)

// What an Observer is told. None of it holds arguments, outputs or extensions.
type (
	// BatchIdentity tells one batch from all others.
	BatchIdentity = batch.Identity
	// Ending is a part of a batch that is over, with its stored times.
	Ending = batch.Ending
	// BatchEnding describes a batch that has its answer.
	BatchEnding = batch.WholeEnding
	// CallEnding describes a call or job that has its result.
	CallEnding = batch.CallEnding
	// PromptEnding describes a prompt that is decided.
	PromptEnding = batch.PromptEnding
)

// Observer hears of each ending from the one daemon that stored it. Its methods are on every call's path, and must not block.
type Observer interface {
	BatchEnded(BatchEnding)
	CallEnded(CallEnding)
	PromptEnded(PromptEnding)
	// Traceparent is the trace context that workers get with the call at the index.
	Traceparent(of BatchIdentity, index int) string
}

func (a *actor) observe(stored []batch.Staged) {
	observer := a.observer
	if observer == nil {
		return
	}
	for i := range stored {
		switch fact := &stored[i].Fact; {
		case fact.Finished != nil:
			observer.CallEnded(a.machine.CallEnding(fact.Finished.Index))
		case fact.Decided != nil:
			observer.PromptEnded(a.machine.PromptEnding(fact.Decided.Prompt))
		case fact.Completed:
			observer.BatchEnded(a.machine.Ending())
		}
	}
}

func (a *actor) traceparent(index int) string {
	if observer := a.observer; observer != nil {
		return observer.Traceparent(a.machine.Identity(), index)
	}
	return a.machine.Request.Traceparent
}

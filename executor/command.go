package executor

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/schemas"
)

// storeTimeout is how long a caller waits for the store, beyond any wait that it asked for.
const storeTimeout = 8 * time.Second

var errStopping = &schemas.Error{Code: schemas.CodeOverloaded, Message: "the daemon is stopping: send the request again", Retryable: true}

// command is a verb as an actor sees it.
type command struct {
	// change stages facts, or refuses and stages none. It runs again if another daemon writes first.
	change func(*actor) error
	// assumeNew skips reading the journal first, since the append fails if the batch is there.
	assumeNew bool
	// agent completes the address of an actor that was started from an id alone.
	agent string
	// stored, if set, is called in the actor when the change has been made.
	stored func()
	// until, if set, holds the answer back until it is true or the wait is over.
	until func(*batch.Batch) bool
	wait  time.Duration

	deadline time.Time
	err      error
	// answer is called in the actor, when the change is stored.
	answer func(*batch.Batch, error)
}

// perform has the batch's actor carry out a command, and returns a view of the batch as it then stands.
func perform[T any](ctx context.Context, e *Executor, address journal.Address, cmd command, view func(*batch.Batch) T) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	cmd.agent, cmd.deadline = address.Agent, time.Now().Add(cmd.wait)
	cmd.answer = func(b *batch.Batch, err error) {
		var value T
		if err == nil && view != nil {
			value = view(b)
		}
		select {
		case done <- outcome{value, err}:
		default: // After a panic, a command may be answered again.
		}
	}
	var none T
	a, open := e.enlist(address, &cmd)
	if !open {
		return none, errStopping
	}
	if a != nil {
		go a.run()
	}
	select {
	case result := <-done:
		return result.value, result.err
	case <-time.After(cmd.wait + storeTimeout):
		return none, context.DeadlineExceeded
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// apply is perform for a command with nothing to return.
func (e *Executor) apply(ctx context.Context, address journal.Address, change func(*actor) error) error {
	_, err := perform[struct{}](ctx, e, address, command{change: change}, nil)
	return err
}

// input is one thing for an actor to hear. With no field set, it only makes the actor look again.
type input struct {
	command  *command
	reply    *workerReply
	progress *workerProgress
	// stale says that another daemon has written to the batch.
	stale bool
}

// maxProgressBacklog bounds what a chatty tool can pile up while its batch is being stored.
const maxProgressBacklog = 1024

// enlist gives a command to a batch's actor, unless the executor has closed. It returns the actor if that is new.
func (e *Executor) enlist(address journal.Address, cmd *command) (made *actor, open bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, false
	}
	a := e.actors[address.Key]
	if a == nil {
		made = newActor(e, address)
		a, e.actors[address.Key] = made, made
		e.routines.Add(1)
	} else {
		a.wake()
	}
	a.inbox = append(a.inbox, input{command: cmd})
	return made, true
}

// post gives an input to a batch's actor, if it has one.
func (e *Executor) post(key batch.Key, in input) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if a := e.actors[key]; a != nil && !e.closed && (in.progress == nil || len(a.inbox) < maxProgressBacklog) {
		a.inbox = append(a.inbox, in)
		a.wake()
	}
}

// takeInbox empties the actor's inbox. If it is empty already and the actor is done, the actor is gone on return.
func (e *Executor) takeInbox(a *actor, done bool) (inbox []input, gone bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	inbox, a.inbox = a.inbox, nil
	if gone = done && len(inbox) == 0; gone {
		delete(e.actors, a.key)
	}
	return inbox, gone
}

func (e *Executor) inMemory(key batch.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.actors[key] != nil
}

func addressOf(ref schemas.BatchRef) journal.Address {
	return journal.Address{Agent: ref.Agent, Key: batch.KeyOf(ref)}
}

// applyAll makes a change to many batches.
func (e *Executor) applyAll(ctx context.Context, addresses []journal.Address, change func(*actor) error) error {
	return inParallel(ctx, addresses, func(address journal.Address) error { return e.apply(ctx, address, change) })
}

// inParallel visits batches a few at a time. A failure with one does not keep it from the others.
func inParallel(ctx context.Context, addresses []journal.Address, visit func(journal.Address) error) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, address := range addresses {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error { return visit(address) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

// locate finds the batch that an id belongs to, whoever its agent is.
func (e *Executor) locate(kind batch.IDKind, id string) (journal.Address, bool) {
	key, _, ok := kind.Parse(id)
	if entry := e.index.get(key); entry != nil {
		return journal.Address{Agent: entry.Agent, Key: key}, ok
	}
	return journal.Address{Agent: journal.AnyAgent, Key: key}, ok
}

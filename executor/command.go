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
		result := outcome{err: err}
		if err == nil && view != nil {
			result.value = view(b)
		}
		select {
		case done <- result:
		default: // after a panic, a command may be answered again
		}
	}
	var none T
	if !e.post(address, input{command: &cmd}) {
		return none, errStopping
	}
	late := time.NewTimer(cmd.wait + storeTimeout)
	defer late.Stop()
	select {
	case result := <-done:
		return result.value, result.err
	case <-late.C:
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

// post gives an input to a batch's actor, and reports whether there is one. Only a command starts an actor.
func (e *Executor) post(address journal.Address, in input) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	a := e.actors[address.Key]
	if e.closed || a == nil && in.command == nil {
		return false
	}
	if a == nil {
		a = newActor(e, address)
		e.actors[address.Key] = a
		e.routines.Go(a.run)
	}
	if in.progress == nil || len(a.inbox) < maxProgressBacklog {
		a.inbox = append(a.inbox, in)
	}
	select {
	case a.signal <- struct{}{}:
	default:
	}
	return true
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

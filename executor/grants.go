package executor

import (
	"context"
	"slices"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/permission"
	"github.com/toolbus/toolbus/schemas"
)

// A grant is stored and then looks for prompts, and a prompt is indexed and then looks for grants. However the two
// overlap, one of them finds the other.

// storeGrants keeps the grants of a reply that has won, and releases the other prompts that they cover. It is safe to repeat.
func (e *Executor) storeGrants(grants []schemas.Grant) error {
	if grants = permission.Repeatable(grants); len(grants) == 0 {
		return nil
	}
	err := e.persist("store grants", func(ctx context.Context) error { return e.options.Permission.Store(ctx, grants) })
	if err != nil {
		return err
	}
	e.routines.Go(func() {
		err := e.index.mirror.Sync(e.life)
		if err == nil {
			err = e.applyAll(e.life, e.index.find(func(entry *openEntry) bool {
				return len(entry.Prompts) > 0 && slices.ContainsFunc(grants, entry.mayBeCoveredBy)
			}), (*actor).releaseGranted)
		}
		e.noteUnreleased(err)
	})
	return nil
}

// lookForGrantsAgain follows a new prompt, whose calls may have been checked before a grant that covers them was stored.
func (a *actor) lookForGrantsAgain() {
	a.e.post(a.key, input{command: &command{
		agent: a.agent, change: (*actor).releaseGranted, answer: func(_ *batch.Batch, err error) { a.e.noteUnreleased(err) },
	}})
}

func (a *actor) releaseGranted() error {
	a.machine.ReleaseGranted()
	return nil
}

func (e *Executor) noteUnreleased(err error) {
	if err != nil && e.life.Err() == nil {
		e.log.Warn().Err(err).Msg("a prompt that a new grant covers may still wait")
	}
}

func (entry *openEntry) mayBeCoveredBy(grant schemas.Grant) bool {
	return grant.Agent == entry.Agent && grant.Principal == entry.Principal && (grant.SessionID == "" || grant.SessionID == entry.SessionID)
}

package executor

import (
	"context"
	"slices"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/recovery"
	"github.com/toolbus/toolbus/permission"
	"github.com/toolbus/toolbus/schemas"
)

// A new grant must release the waiting prompts that it covers, even those that are being asked at that moment. So a grant
// is stored first and then the index is searched for prompts, and a prompt is indexed first and then checked against the
// grants again. However the two overlap, one of them finds the other.

// storeGrants keeps the grants of a reply that has won, and releases the other prompts that they cover. It is safe to repeat.
func (a *actor) storeGrants(grants []schemas.Grant) error {
	if grants = permission.Repeatable(grants); len(grants) == 0 {
		return nil
	}
	err := a.persist("store grants", func(ctx context.Context) error { return a.permission.Store(ctx, grants) })
	if err == nil {
		a.releasePrompts(grants)
	}
	return err
}

func (e *Executor) releasePromptsCoveredBy(grants []schemas.Grant) {
	mayBeCovered := func(entry *recovery.Entry) bool {
		return len(entry.Prompts) > 0 && slices.ContainsFunc(grants, func(grant schemas.Grant) bool {
			return entry.Matches(grant.Agent, grant.SessionID) && entry.Principal == grant.Principal
		})
	}
	e.tasks.Go(func() {
		err := e.recovery.Index.Sync(e.life)
		if err == nil {
			err = e.applyAll(e.life, e.recovery.Index.Find(mayBeCovered), (*actor).releaseGranted)
		}
		e.logUnreleased(err)
	})
}

// lookForGrantsAgain follows a new prompt, whose calls may have been checked before a grant that covers them was stored.
func (a *actor) lookForGrantsAgain() {
	a.mailboxes.post(a.key, input{command: &command{
		agent: a.agent, change: (*actor).releaseGranted, answer: func(_ *batch.Batch, err error) { a.logUnreleased(err) },
	}})
}

func (a *actor) releaseGranted() error {
	a.machine.ReleaseGranted()
	return nil
}

func (p *parts) logUnreleased(err error) {
	if err != nil && p.life.Err() == nil {
		p.log.Warn().Err(err).Msg("a prompt that a new grant covers may still wait")
	}
}

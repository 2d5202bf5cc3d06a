package executor

import (
	"context"
)

// tracking is what an actor has done so that its batch is found again after a crash.
type tracking struct {
	// wanted says that the batch belongs in the open index for as long as it is unfinished.
	wanted bool
	// entry is what this actor last put in the index.
	entry *openEntry
	// settled is the last sequence that the sweeper has been told of.
	settled uint64
	// wrote says that this actor has appended to the batch since it last cleaned up.
	wrote bool
}

// forget follows another daemon's record, since that daemon may have changed the entry too.
func (t *tracking) forget() { t.entry = nil }

// secure is the command that makes sure that a batch is finished or indexed. On the way, the actor takes it over if its
// owner has gone, and expires its prompt if that is due.
func (a *actor) secure() error {
	a.tracking.wanted, a.tracking.entry = true, nil
	return nil
}

// track brings the open index level with the batch, and tells the sweeper which records it need not read.
func (a *actor) track() error {
	t, b := &a.tracking, a.machine.Batch
	listed := a.e.index.get(a.key) != nil
	switch {
	case !b.Open():
		if err := a.cleanUp(listed); err != nil {
			return err
		}
	case t.wanted || t.wrote && (listed || b.Prompted()):
		if err := a.writeIndex(); err != nil {
			return err
		}
	case listed:
		a.pass.listed() // that of a resend, which was let in before it was known to be one
		return nil
	default:
		return nil
	}
	a.pass.listed()
	a.e.sweeper.settle(b.Sequences, t.settled)
	t.settled = b.Last
	return nil
}

func (a *actor) cleanUp(listed bool) error {
	t, b := &a.tracking, a.machine.Batch
	if b.HasSecrets && (t.wrote || t.wanted) {
		// If this fails, the look for orphans removes them.
		_ = a.e.secrets.bucket.Delete(a.e.life, secretKey(a.key, b.Request))
	}
	listed = listed || t.entry != nil || t.wrote && b.Prompted()
	t.wanted, t.entry, t.wrote = false, nil, false
	if !listed {
		return nil
	}
	return a.e.persist("remove a finished batch from the index", func(ctx context.Context) error { return a.e.index.remove(ctx, a.key) })
}

func (a *actor) writeIndex() error {
	b := a.machine.Batch
	entry := &openEntry{
		Agent: b.Request.Agent, AgentGeneration: b.Request.AgentGeneration, SessionID: b.Request.SessionID, Principal: b.Request.Principal,
		First: b.Sequences[0], Last: b.Last, Owner: b.Owner, Prompts: b.Waiting(),
	}
	if entry.says(a.tracking.entry) {
		return nil
	}
	err := a.e.persist("index a waiting batch", func(ctx context.Context) error { return a.e.index.put(ctx, a.key, entry) })
	if err == nil {
		a.tracking.wanted, a.tracking.entry = true, entry
	}
	return err
}

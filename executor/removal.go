package executor

import (
	"context"

	"github.com/toolbus/toolbus/executor/internal/journal"
)

// EndRemovedAgent cancels the unfinished batches and jobs of an agent that has just been removed.
func (e *Executor) EndRemovedAgent(ctx context.Context, agent string) error {
	addresses, err := e.unfinished(ctx, journal.SessionFilter(agent, ""), func(entry *openEntry) bool { return entry.Agent == agent })
	if err != nil {
		return err
	}
	return e.applyAll(ctx, addresses, nil)
}

// withdrawRemoved finishes the job of a daemon that died between removing an agent and cancelling its batches.
func (e *Executor) withdrawRemoved(ctx context.Context) error {
	return e.applyAll(ctx, e.index.find(func(entry *openEntry) bool {
		return entry.AgentGeneration < e.options.Identities.Removals(entry.Agent)
	}), nil)
}

// cancelIfAgentRemoved comes before every command, so no reply can allow a call of a removed agent.
func (a *actor) cancelIfAgentRemoved() {
	if m := a.machine; m.Open() && m.Request.AgentGeneration < a.e.options.Identities.Removals(m.Request.Agent) {
		_, _ = m.Cancel(nil) // fails only on a bad index
	}
}

// nameReused reports whether another identity has the name of the batch's agent by now, and would hear its events.
func (a *actor) nameReused() bool {
	holder, taken := a.e.options.Identities.Lookup(a.machine.Request.Agent)
	return taken && holder.Generation > a.machine.Request.AgentGeneration
}

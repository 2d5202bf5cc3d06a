package executor

import (
	"context"

	"github.com/toolbus/toolbus/executor/internal/recovery"
)

// EndRemovedAgent cancels the unfinished batches and jobs of an agent that has just been removed. It is enough to
// make each take a step.
func (e *Executor) EndRemovedAgent(ctx context.Context, agent string) error {
	addresses, err := e.recovery.Unfinished(ctx, agent, "")
	if err != nil {
		return err
	}
	return e.applyAll(ctx, addresses, nil)
}

// cancelWorkOfRemovedAgents finishes the job of a daemon that died between removing an agent and cancelling its batches.
func (e *Executor) cancelWorkOfRemovedAgents(ctx context.Context) error {
	return e.applyAll(ctx, e.recovery.Index.Find(func(entry *recovery.Entry) bool {
		return entry.AgentGeneration < e.identities.Removals(entry.Agent)
	}), nil)
}

// cancelIfAgentRemoved comes before every command, so no reply can allow a call of a removed agent.
func (a *actor) cancelIfAgentRemoved() {
	if m := a.machine; m.Open() && m.Request.AgentGeneration < a.identities.Removals(m.Request.Agent) {
		_, _ = m.Cancel(nil) // fails only on a bad index
	}
}

// nameReused reports whether another identity has the name of the batch's agent by now, and would hear its events.
func (a *actor) nameReused() bool {
	holder, taken := a.identities.Lookup(a.machine.Request.Agent)
	return taken && holder.Generation > a.machine.Request.AgentGeneration
}

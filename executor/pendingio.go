package executor

import (
	"context"
	"strconv"
	"time"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// largeResultTimeout bounds the storing or collecting of one large result.
const largeResultTimeout = time.Minute

// runWithIO runs a step of the machine. For as long as the machine needs I/O in order to finish it, runWithIO does that I/O and
// runs the step again.
func (a *actor) runWithIO(step func()) {
	for {
		step()
		needs := a.machine.PendingIO()
		if len(needs) == 0 {
			return
		}
		for _, need := range needs {
			switch need.Kind {
			case batch.ShrinkResult:
				a.shrink(need.Result)
				a.machine.Shrunk(need.Result)
			case batch.RefreshGrants:
				a.machine.GrantsRefreshed(a.permission.Sync(a.life) == nil)
			case batch.RefreshCatalog:
				a.catalog.Sync(a.life)
				a.machine.CatalogRefreshed()
			}
		}
	}
}

// shrink stores a large result whole, and cuts it down to a head and tail that fit. If it cannot be stored, it is cut all
// the same, and says so.
func (a *actor) shrink(result *schemas.Result) {
	request := a.machine.Request
	ctx, cancel := context.WithTimeout(a.life, largeResultTimeout)
	defer cancel()
	if !a.admission.TakeRoom(int64(wire.Size(result))) {
		cancel() // The room that is left is for the records of unfinished batches.
	}
	key := a.machine.ID(batch.CallKey, result.Index) + "-" + strconv.Itoa(result.Attempts)
	err := a.results.Shrink(ctx, request.BatchRef, key, result, a.world.budget().Beside(a.machine.Results()))
	if err == nil && result.Ref != "" {
		agent := schemas.Identity{Name: request.Agent, Generation: request.AgentGeneration}
		err = a.catalog.Load(ctx, agent, request.SessionID, "read_result")
	}
	if err != nil {
		a.log.Warn().Err(err).Str("tool", result.Name).Msg("a large result was not kept whole")
	}
}

package executor

import (
	"errors"
	"runtime/debug"
	"slices"

	"github.com/toolbus/toolbus/executor/internal/batch"
)

var errPanicked = errors.New("the batch met a fault in toolbus")

// survive follows a panic in an actor. The batch is ended, since it would meet the same fault at each recovery.
func (a *actor) survive(cause any) {
	a.e.log.Error().Str("batch", string(a.key)).Bytes("stack", debug.Stack()).Msgf("a batch met a fault in toolbus, and is ended: %v", cause)
	for _, cmd := range slices.Concat(a.commands, a.waiters) {
		cmd.answer(nil, errPanicked)
	}
	a.commands, a.waiters = nil, nil
	a.own(false)
	a.world.vacateAll()
	a.newMachine()
	a.setBack(errPanicked)
	if a.panicked {
		return // even ending it fails, so it is left to the sweeper
	}
	a.panicked = true
	// This goes ahead of the inbox, whose commands would otherwise be acted on first.
	a.commands = []*command{{change: (*actor).giveUp, answer: func(*batch.Batch, error) {}}}
	a.nudge()
}

func (a *actor) giveUp() error {
	a.machine.GiveUp()
	return nil
}

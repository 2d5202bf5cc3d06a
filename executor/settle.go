package executor

import (
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

// settle runs the commands, advances the machine and stores the facts, over again each time that another daemon
// writes first. It returns the stored facts that have yet to be told of, as commit does.
func (a *actor) settle() (untold []batch.Staged, err error) {
	if a.acceptUnread() {
		a.machine.Advance()
		if untold, err := a.commit(); !errors.Is(err, store.ErrConflict) {
			return untold, err
		}
		a.distrust()
	}
	for conflicts := 0; ; conflicts++ {
		if a.mustRead() {
			if err := a.reload(); err != nil {
				return nil, err
			}
		}
		a.runCommands()
		err := a.confirmAbsence()
		if err == nil {
			a.machine.Advance()
			untold, err = a.commit()
		}
		if !errors.Is(err, store.ErrConflict) {
			return untold, err
		}
		a.distrust()
		// In a cluster the winner's record may take a moment to become readable.
		pause(a.e.life, time.Duration(min(conflicts, 20))*5*time.Millisecond)
	}
}

// confirmAbsence gives a conflict if the step rests on a read that was behind.
func (a *actor) confirmAbsence() error {
	if !a.e.journal.MayBeBehind() || !a.restsOnAbsence() {
		return nil
	}
	last, err := a.e.journal.ConfirmedLast(a.e.life, a.address())
	if last != nil && last.Sequence != a.machine.Last {
		return store.ErrConflict
	}
	return err
}

// restsOnAbsence reports whether the step would tell someone that a thing does not exist, or forget the batch.
// No append follows from that, whose conflict would show that the read was behind.
func (a *actor) restsOnAbsence() bool {
	absent := a.machine.Request == nil
	return absent && (a.owning || len(a.waiters) > 0 || a.e.index.get(a.key) != nil) ||
		slices.ContainsFunc(a.commands, func(cmd *command) bool {
			return absent && cmd.err == nil || bus.Refused(cmd.err, schemas.CodeNotFound)
		})
}

// acceptUnread spares a new batch the read of its empty subject. If it is a resend after all, the append conflicts.
// A refusal does not count, since a resend must never be refused for load.
func (a *actor) acceptUnread() bool {
	if !a.loadedAt.IsZero() || a.machine.Request != nil || len(a.commands) == 0 || !a.commands[0].assumeNew {
		return false
	}
	if a.runCommands(); a.machine.Request == nil {
		return false
	}
	a.stale, a.loadedAt = false, time.Now()
	return true
}

func (a *actor) runCommands() {
	a.machine.At(time.Now())
	a.cancelIfAgentRemoved()
	for _, cmd := range a.commands {
		if cmd.change != nil {
			cmd.err = cmd.change(a)
		}
	}
}

// distrust makes the next step fold the batch anew, since the machine may hold facts that were never stored.
func (a *actor) distrust() { a.stale, a.loadedAt = true, time.Time{} }

func (a *actor) mustRead() bool {
	due := a.pollDue()
	return a.stale || !due.IsZero() && (len(a.commands) > 0 || !time.Now().Before(due))
}

// reload brings the machine level with the journal.
func (a *actor) reload() error {
	asked := time.Now()
	last, err := a.e.journal.Last(a.e.life, a.address())
	if err != nil {
		return err
	}
	switch {
	case last == nil:
		a.machine.Reset(batch.Fold(a.key, nil))
	case a.loadedAt.IsZero() || last.Sequence != a.machine.Last:
		b, err := a.e.journal.Fold(a.e.life, last)
		if err != nil {
			return err
		}
		a.agent = last.Agent
		a.machine.Reset(b)
		a.tracking.forget()
		// The daemon that stored a reply may have died before it stored the reply's grants.
		if b.Open() && b.Owner != "" && (b.Owner == a.e.id || !a.e.peers.alive(b.Owner)) {
			if err := a.e.storeGrants(b.Grants()); err != nil {
				return err
			}
		}
	}
	a.stale, a.loadedAt = false, asked
	return nil
}

// commit stores the staged facts, in one record if they fit, and then tells of them. If they only start calls, it
// returns them instead, so that the invocations can go ahead of the events.
func (a *actor) commit() (untold []batch.Staged, err error) {
	for {
		staged, due := a.machine.Staged()
		if !due {
			return nil, nil
		}
		record, err := a.appendSome(len(staged))
		if err != nil {
			return nil, err
		}
		a.machine.Stored(record)
		a.tracking.wrote = true
		a.own(record.Owner == a.e.id)
		if record.Owner != "" && record.Owner != a.e.id {
			a.e.peers.poke(record.Owner, a.key)
		}
		stored := staged[:len(record.Facts)]
		if len(stored) == len(staged) && onlyStart(stored) {
			return stored, nil
		}
		a.observe(stored)
		if err := a.announce(stored); err != nil {
			return nil, err
		}
	}
}

// onlyStart reports whether facts start calls, and hold no more than what leads up to that.
func onlyStart(facts []batch.Staged) (started bool) {
	for i := range facts {
		switch fact := &facts[i].Fact; {
		case fact.Started != nil:
			started = true
		case fact.Accepted == nil && fact.Checked == nil:
			return false
		}
	}
	return started
}

func (a *actor) appendSome(count int) (*batch.Record, error) {
	for {
		record := a.machine.Record(count, nuid.Next())
		err := a.e.journal.Append(a.e.life, a.address(), a.machine.Last, record)
		switch {
		case !errors.Is(err, journal.ErrTooLarge):
			return record, err
		case count <= 1:
			return nil, schemas.Errorf(schemas.CodeTooLarge, "the request is too large to store in one message")
		}
		count /= 2
	}
}

package executor

import (
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// linger is how long an answer waits for the others of its batch, so that they share one write.
	linger = 5 * time.Millisecond
	// ownerPoll and watcherPoll bound how late an actor sees another daemon's record when the news of it is lost.
	ownerPoll   = 3 * time.Second
	watcherPoll = time.Second
)

// actor drives one batch's machine while this daemon owns the batch, or someone here waits on it.
type actor struct {
	e   *Executor
	key batch.Key
	// agent is journal.AnyAgent until the batch is loaded, if all that is known is an id.
	agent string

	inbox  []input // guarded by e.mu
	signal chan struct{}

	machine *batch.Machine
	world   world
	// loadedAt is when the machine was last known to match the journal.
	loadedAt time.Time
	stale    bool
	owning   bool
	panicked bool

	commands []*command
	waiters  []*command
	// lingerUntil is set while answers wait for company.
	lingerUntil time.Time
	// uploads names the chunks behind answers that have yet to be stored.
	uploads map[schemas.Attempt]string

	listeners []*nats.Subscription
	watch     *nats.Subscription
	pass      *pass
	tracking  tracking
}

func newActor(e *Executor, address journal.Address) *actor {
	a := &actor{e: e, key: address.Key, agent: address.Agent, signal: make(chan struct{}, 1), stale: true}
	a.world.actor = a
	a.newMachine()
	return a
}

func (a *actor) newMachine() {
	a.machine = batch.NewMachine(batch.Fold(a.key, nil), a.e.id, &a.world, time.Duration(a.e.options.Settings.QueueTimeout))
}

func (a *actor) address() journal.Address { return journal.Address{Agent: a.agent, Key: a.key} }

// nudge makes the actor look again. It may be called from any goroutine.
func (a *actor) nudge() { a.e.post(a.key, input{}) }

func (a *actor) wake() {
	select {
	case a.signal <- struct{}{}:
	default:
	}
}

func (a *actor) run() {
	defer a.e.routines.Done()
	defer a.leave()
	for !a.serve() {
		continue
	}
}

// serve reports whether the actor is done. It is not after a panic, which must cost no more than this batch.
func (a *actor) serve() (done bool) {
	defer func() {
		if cause := recover(); cause != nil {
			a.survive(cause)
		}
	}()
	for due := false; ; {
		inbox, gone := a.e.takeInbox(a, !a.owning && len(a.waiters) == 0)
		if gone {
			return true
		}
		if a.e.life.Err() != nil {
			a.hear(inbox)
			return true
		}
		if urgent := a.hear(inbox); urgent || due || !a.lingerUntil.IsZero() && !a.machine.Unanswered() {
			a.lingerUntil, due = time.Time{}, false
			a.step()
			continue
		}
		if !a.owning && len(a.waiters) == 0 {
			continue
		}
		due = a.sleep()
	}
}

// sleep lasts until something arrives or the executor closes, and reports whether it is time to look regardless.
func (a *actor) sleep() (due bool) {
	now := time.Now()
	next := a.nextLook(now)
	defer time.AfterFunc(next.Sub(now), a.wake).Stop()
	<-a.signal
	return time.Until(next) <= 0
}

// hear takes in what has arrived, and reports whether any of it cannot wait.
func (a *actor) hear(inbox []input) (urgent bool) {
	now := time.Now()
	a.machine.At(now)
	for _, in := range inbox {
		switch {
		case in.reply != nil:
			a.takeReply(in.reply)
			if a.lingerUntil.IsZero() {
				a.lingerUntil = now.Add(linger)
			}
		case in.progress != nil:
			a.relayProgress(in.progress)
		case in.command != nil:
			a.commands, urgent = append(a.commands, in.command), true
			// A batch's key is a hash of its agent too, so an agent that names the batch by its own ids is that agent.
			if in.command.agent != journal.AnyAgent {
				a.agent = in.command.agent
			}
		default:
			a.stale, urgent = a.stale || in.stale, true
		}
	}
	return urgent
}

// nextLook is when to step even if nothing arrives.
func (a *actor) nextLook(now time.Time) time.Time {
	next := now.Add(time.Minute)
	earlier := func(at time.Time) {
		if !at.IsZero() && at.Before(next) {
			next = at
		}
	}
	earlier(a.machine.Wake())
	earlier(a.lingerUntil)
	earlier(a.pollDue())
	for _, waiter := range a.waiters {
		earlier(waiter.deadline)
	}
	return next
}

// pollDue is when to look for other daemons' records, or zero if there can be none.
func (a *actor) pollDue() time.Time {
	switch {
	case a.e.options.SoleDaemon:
		return time.Time{}
	case a.owning:
		return a.loadedAt.Add(ownerPoll)
	default:
		return a.loadedAt.Add(watcherPoll)
	}
}

// step stores all that follows from the commands and from how things stand, then acts on it, then answers.
func (a *actor) step() {
	a.world.grantsFresh = false
	untold, err := a.settle()
	if err == nil {
		a.own(a.machine.Owns())
		a.act()
		a.announceStarts(untold)
		err = a.track()
	}
	for _, cmd := range a.commands {
		switch {
		case err != nil:
			cmd.answer(nil, err)
		case cmd.err != nil:
			cmd.answer(nil, cmd.err)
		default:
			if cmd.stored != nil {
				cmd.stored()
			}
			a.waiters = append(a.waiters, cmd)
		}
	}
	a.commands = nil
	if err != nil {
		a.setBack(err)
		return
	}
	now := time.Now()
	a.waiters = slices.DeleteFunc(a.waiters, func(waiter *command) bool {
		if a.machine.Request == nil && waiter.until != nil {
			waiter.answer(nil, errNoBatch)
			return true
		}
		over := waiter.until == nil || !now.Before(waiter.deadline) || waiter.until(a.machine.Batch)
		if over {
			waiter.answer(a.machine.Batch, nil)
		}
		return over
	})
	a.watchOthers()
}

// setBack follows a step that failed. Nobody is shown the machine until it has been folded anew.
func (a *actor) setBack(err error) {
	a.distrust()
	for _, waiter := range a.waiters {
		waiter.answer(nil, err)
	}
	a.waiters = nil
	if a.owning && a.e.life.Err() == nil {
		a.e.log.Warn().Err(err).Str("batch", string(a.key)).Msg("cannot go on with a batch; will keep trying")
		pause(a.e.life, time.Second)
		a.nudge()
	}
}

func (a *actor) own(owning bool) {
	switch {
	case owning && !a.owning:
		a.e.owned.Add(1)
	case !owning && a.owning:
		a.e.owned.Add(-1)
	}
	a.owning = owning
}

// watchOthers hears of other daemons' records through their events, while someone here waits on a batch that is not ours.
func (a *actor) watchOthers() {
	if a.e.options.SoleDaemon || a.owning || len(a.waiters) == 0 || a.watch != nil {
		return
	}
	// If this fails, or misses a record written just now, the poll finds it.
	a.watch, _ = a.e.nc.Subscribe(bus.EventFilter(a.machine.Request.BatchRef), func(msg *nats.Msg) {
		if !strings.HasSuffix(msg.Subject, ".progress") {
			a.e.post(a.key, input{stale: true})
		}
	})
	a.e.post(a.key, input{stale: true})
}

// leave lets go of all that the actor holds.
func (a *actor) leave() {
	if a.owning {
		a.e.left.Add(int64(a.machine.Unfinished()))
	}
	a.own(false)
	a.world.vacateAll()
	a.pass.release()
	for _, sub := range append(a.listeners, a.watch) {
		if sub != nil {
			_ = sub.Unsubscribe() // fails only once the connection is closed
		}
	}
	for _, cmd := range a.commands {
		cmd.answer(nil, errStopping)
	}
	for _, waiter := range a.waiters {
		waiter.answer(a.machine.Batch, nil)
	}
}

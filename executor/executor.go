// Package executor runs batches: it journals them, asks for permission, hands calls to workers, and recovers after a
// crash. It is a part of the daemon, and may change in any release.
//
// Each batch in memory has an actor, a goroutine that drives its state machine (internal/batch). Verbs are commands to
// that actor, which any daemon can start from the journal.
package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/executor/internal/pool"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/internal/config/settings"
	"github.com/toolbus/toolbus/internal/storage/results"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/permission"
	"github.com/toolbus/toolbus/schemas"
)

// Options are an executor's parts and limits.
type Options struct {
	Settings   settings.Settings
	Store      *store.Store
	Catalog    *catalog.Catalog
	Permission *permission.Engine
	Results    *results.Store
	Log        zerolog.Logger
	Version    string
	// Key encrypts extensions at rest.
	Key [32]byte
	// SoleDaemon says that no other daemon shares the store, so that any other owner is dead.
	SoleDaemon bool
	Identities Identities
	// Room says how much the store holds and, if that is known, how much more it takes.
	Room func(context.Context) (used, free int64, known bool, err error)
	// Observer may be nil.
	Observer Observer
}

// Identities says who the daemon's clients are now.
type Identities interface {
	Lookup(name string) (schemas.Identity, bool)
	// Removals is the first generation of the name that has not been removed.
	Removals(name string) int
}

// Executor is one daemon's share of running batches.
type Executor struct {
	options Options
	id      string
	nc      *nats.Conn
	log     zerolog.Logger

	journal     *journal.Journal
	pool        *pool.Pool
	index       *openIndex
	secrets     *secrets
	peers       *peers
	sweeper     *sweeper
	admission   *admission
	link        *link
	checkpoints *store.Bucket[[]checkpoint]

	// life ends at Close, and duty, for work that this daemon seeks out, already at Drain.
	life     context.Context
	endLife  context.CancelFunc
	duty     context.Context
	endDuty  context.CancelFunc
	routines sync.WaitGroup

	mu     sync.Mutex
	actors map[batch.Key]*actor
	closed bool

	// freshRead is the sequence up to which every prompt is known to have been indexed.
	freshRead atomic.Uint64
	planTurn  atomic.Uint64
	owned     atomic.Int64
	succeeded atomic.Int64
	failed    atomic.Int64
	left      atomic.Int64
}

// Open readies the executor's streams and subscriptions. Call Recover before giving it work.
func Open(ctx context.Context, options Options) (_ *Executor, err error) {
	e := &Executor{
		options: options, id: nuid.Next(), nc: options.Store.Conn, log: options.Log, actors: map[batch.Key]*actor{},
		pool: pool.New(options.Settings.PoolSize, options.Catalog.Instances),
	}
	e.life, e.endLife = context.WithCancel(context.WithoutCancel(ctx))
	e.duty, e.endDuty = context.WithCancel(e.life)
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	server := journal.Server{Lone: options.SoleDaemon, SyncsEach: options.Settings.Sync == settings.SyncAlways}
	if e.journal, err = journal.Open(ctx, options.Store, server); err != nil {
		return nil, err
	}
	if e.index, err = openOpenIndex(ctx, options.Store); err != nil {
		return nil, err
	}
	if e.secrets, err = openSecrets(ctx, options.Store, options.Key); err != nil {
		return nil, err
	}
	if e.sweeper, err = openSweeper(ctx, e); err != nil {
		return nil, err
	}
	if e.checkpoints, err = store.OpenBucket[[]checkpoint](ctx, options.Store, "retention"); err != nil {
		return nil, err
	}
	e.admission = newAdmission(e)
	if e.peers, err = meetPeers(e); err != nil {
		return nil, err
	}
	if e.link, err = openLink(e); err != nil {
		return nil, err
	}
	e.routines.Go(e.followCatalog)
	return e, nil
}

// Recover finds the batches that an earlier daemon left unfinished, and from then on looks after any that lose theirs.
func (e *Executor) Recover(ctx context.Context) error {
	if err := e.admission.measure(ctx); err != nil {
		return err
	}
	// On a shared store the rest is left to the later sweeps, so that a backlog does not hold up takeovers.
	if !e.options.SoleDaemon {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, sweepInterval)
		defer cancel()
	}
	if err := e.sweeper.sweepAll(ctx); err != nil && (e.options.SoleDaemon || errors.Is(err, store.ErrNewerFormat)) {
		return err
	}
	if err := e.withdrawRemoved(ctx); err != nil && e.options.SoleDaemon {
		return err
	}
	e.every(e.duty, sweepInterval, "sweep the journal", e.sweeper.sweep)
	e.every(e.duty, tendInterval, "tend waiting batches", e.tend)
	e.every(e.life, measureInterval, "measure the store", e.admission.measure)
	e.every(e.duty, trimInterval(e.retention()), "trim history", e.trim)
	e.every(e.duty, orphanInterval, "remove unused extensions", e.removeOrphanSecrets)
	return nil
}

// every runs a chore now and then at intervals. A failure is logged once, until the chore has worked again.
func (e *Executor) every(ctx context.Context, interval time.Duration, what string, chore func(context.Context) error) {
	e.routines.Go(func() {
		for failing := false; ctx.Err() == nil; pause(ctx, interval) {
			err := chore(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				e.log.Warn().Err(err).Msg("cannot " + what + "; will keep trying")
			}
			failing = err != nil
		}
	})
}

// persist repeats a write that must happen, until it does or the executor closes.
func (e *Executor) persist(what string, write func(context.Context) error) error {
	for first := true; ; first = false {
		err := write(e.life)
		if err == nil || e.life.Err() != nil || errors.Is(err, store.ErrNewerFormat) {
			return err
		}
		if first {
			e.log.Warn().Err(err).Msg("cannot " + what + "; will keep trying")
		}
		pause(e.life, 500*time.Millisecond)
	}
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

// followCatalog lets queued calls go to instances that have just come.
func (e *Executor) followCatalog() {
	for {
		changed := e.options.Catalog.Changed()
		e.pool.Dispatch()
		select {
		case <-e.life.Done():
			return
		case <-changed:
		}
	}
}

// Drain refuses new batches, and waits until none is running here or the context ends.
func (e *Executor) Drain(ctx context.Context) {
	e.endDuty()
	for (e.owned.Load() > 0 || !e.admission.idle()) && ctx.Err() == nil {
		pause(ctx, 10*time.Millisecond)
	}
}

// Tally counts a daemon's calls. Those left at Close go on in another daemon, or after a restart.
type Tally struct{ Succeeded, Failed, Left int64 }

// Close stops all work, answers whoever waits with how things stand, and lets other daemons take over at once.
func (e *Executor) Close() Tally {
	e.mu.Lock()
	e.closed = true
	e.endLife()
	for _, a := range e.actors {
		a.wake()
	}
	e.mu.Unlock()
	e.routines.Wait()
	if e.link != nil {
		e.link.close()
	}
	if e.peers != nil {
		e.peers.leave()
	}
	if e.sweeper != nil {
		e.sweeper.close()
	}
	if e.index != nil {
		e.index.mirror.Close()
	}
	return Tally{e.succeeded.Load(), e.failed.Load(), e.left.Load()}
}

// Status describes the live daemons and the store, and counts the prompts that the viewer may see.
func (e *Executor) Status(ctx context.Context, viewer schemas.Identity) (schemas.DaemonStatus, error) {
	state, err := e.journal.State(ctx)
	if err == nil {
		err = e.index.mirror.Sync(ctx)
	}
	status := schemas.DaemonStatus{Daemons: e.peers.list(), Storage: e.admission.storage()}
	status.Storage.Records = state.Msgs
	e.index.each(func(_ batch.Key, entry *openEntry) {
		if identity.Sees(viewer, entry.Agent) {
			status.WaitingPrompts += len(entry.Prompts)
		}
	})
	return status, err
}

// messageRoom is how many bytes of data surely fit in a message with their envelope.
func (e *Executor) messageRoom() int { return int(e.nc.MaxPayload()) - 16<<10 }

// Ping reports whether the journal can be reached.
func (e *Executor) Ping(ctx context.Context) error {
	_, err := e.journal.State(ctx)
	return err
}

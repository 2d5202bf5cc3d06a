// Package catalog knows what can be called: the sources that workers announce, which of them wins a name, who serves
// each tool, and how to find one. It is a part of the daemon, not an API for other programs.
//
// Definitions live in JetStream KV, which every daemon mirrors. Liveness does not: each daemon hears every heartbeat
// itself. Both are folded into an immutable view, which calls read without a lock.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/catalog/internal/search"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

// Options set up a catalog.
type Options struct {
	Store  *store.Store
	Log    zerolog.Logger
	Config config.File
	// SoleDaemon says that no other daemon uses the store.
	SoleDaemon bool
	// MaxTools limits a source: 10,000 by default. MaxDepth limits the nesting of schemas and arguments: 128.
	MaxTools, MaxDepth int
	// Silence is how long a worker may go unheard before it is lost: 6 s by default.
	Silence time.Duration
	// Identity looks up the sender of a worker's message. One that it does not find is refused.
	Identity func(name string) (schemas.Identity, bool)
}

// Catalog is one daemon's copy of the catalog. It is safe for concurrent use.
type Catalog struct {
	options Options
	log     zerolog.Logger
	conn    *nats.Conn
	bucket  *store.Bucket[entry]
	mirror  *store.Mirror[entry]
	loaded  *store.Bucket[[]string]
	subs    []*nats.Subscription

	// life ends at Close, which waits for the tasks.
	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	view atomic.Pointer[view]

	// mu guards the stored state, from which views are made. It is taken before roster's lock.
	mu       sync.Mutex
	started  bool
	settings *settings
	records  map[string]*sourceRecord
	pieces   map[string]*piece
	position uint64

	roster roster
	finder finder
}

// Open loads the stored catalog, and starts to answer workers.
func Open(ctx context.Context, options Options) (*Catalog, error) {
	options.MaxTools = cmp.Or(options.MaxTools, 10_000)
	options.MaxDepth = cmp.Or(options.MaxDepth, 128)
	options.Silence = cmp.Or(options.Silence, 6*time.Second)
	c := &Catalog{
		options: options, log: options.Log, conn: options.Store.Conn, settings: newSettings(options.Config),
		records: map[string]*sourceRecord{}, pieces: map[string]*piece{},
		roster: roster{silence: options.Silence, present: map[instanceKey]*presence{}},
		finder: finder{lexical: search.NewLexical(), indexed: map[string]*definition{}},
	}
	c.view.Store(&view{superseded: make(chan struct{})})
	c.life, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	return c, nil
}

func (c *Catalog) start(ctx context.Context) (err error) {
	if c.bucket, err = store.OpenBucket[entry](ctx, c.options.Store, bucketName); err != nil {
		return err
	}
	if c.loaded, err = store.OpenBucket[[]string](ctx, c.options.Store, "loaded_tools"); err != nil {
		return err
	}
	if c.mirror, err = c.bucket.Mirror(ctx, c.apply); err != nil {
		return err
	}
	if c.options.SoleDaemon {
		if err := c.buryOwnInstances(ctx); err != nil {
			return err
		}
	}
	c.roster.begin(time.Now())
	c.mu.Lock()
	c.started = true
	c.rebuild()
	c.mu.Unlock()
	if err := c.listen(); err != nil {
		return err
	}
	c.tasks.Go(c.watchSilence)
	c.tasks.Go(c.keepTidy)
	c.tasks.Go(c.keepIndexed)
	return nil
}

// Close stops answering workers and following the store.
func (c *Catalog) Close() {
	for _, sub := range c.subs {
		_ = sub.Unsubscribe() // fails only once the connection is closed
	}
	c.roster.close()
	c.stop()
	c.tasks.Wait()
	c.finder.close()
	if c.mirror != nil {
		c.mirror.Close()
	}
}

// Reconfigure applies a new config's order, overrides and search settings.
func (c *Catalog) Reconfigure(file config.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = newSettings(file)
	c.rebuild()
}

// Changed is closed at the next change of definitions, instances or liveness. Take it before looking.
func (c *Catalog) Changed() <-chan struct{} { return c.view.Load().superseded }

// fresh returns the view with all that other daemons have stored, or as it stands while the store is away.
func (c *Catalog) fresh(ctx context.Context) *view {
	if !c.options.SoleDaemon {
		if err := c.mirror.Sync(ctx); err != nil {
			c.log.Debug().Err(err).Msg("the catalog may be behind its store")
		}
	}
	return c.view.Load()
}

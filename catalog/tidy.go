package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

// keepTidy brings the store in line with what this daemon hears. Any daemon may do each step, and the first one does.
func (c *Catalog) keepTidy() {
	for {
		changed := c.Changed()
		if err := c.tidy(c.life); err != nil && c.life.Err() == nil {
			c.log.Warn().Err(err).Msg("cannot tidy the catalog; will try again")
		}
		select {
		case <-c.life.Done():
			return
		case <-changed:
		case <-time.After(c.options.Silence):
		}
	}
}

func (c *Catalog) tidy(ctx context.Context) error {
	v := c.view.Load()
	if v.grace.listening {
		return nil
	}
	var errs []error
	for _, s := range v.sources {
		silent := func(i instanceRecord) bool { return !i.Lost && c.silent(s.Worker, i.ID) }
		if slices.ContainsFunc(s.Instances, silent) || c.leftOver(s.sourceRecord) {
			errs = append(errs, c.updateSource(ctx, s.ID, c.markLost))
		}
	}
	return errors.Join(append(errs, c.dropUnusedPieces(ctx))...)
}

func (c *Catalog) silent(worker, instance string) bool {
	_, present := c.roster.lastSeen(instanceKey{worker, instance})
	return !present
}

func (c *Catalog) markLost(record *sourceRecord) (changed bool, _ error) {
	for i := range record.Instances {
		if instance := &record.Instances[i]; !instance.Lost && c.silent(record.Worker, instance.ID) {
			instance.Lost, changed = true, true
		}
	}
	if c.leftOver(record) {
		record.forget()
		changed = true
	}
	return changed, nil
}

// leftOver reports whether a source is one of the daemon's own that it no longer serves.
// With several daemons, the workspace may be that of one that is away.
func (c *Catalog) leftOver(record *sourceRecord) bool {
	return record.Worker == bus.OwnWorker && !c.view.Load().settings.reserved(record.ID) &&
		(c.options.SoleDaemon || record.ID != workspaceSource) &&
		!slices.ContainsFunc(record.Instances, func(i instanceRecord) bool { return !i.Lost })
}

// buryOwnInstances removes the instances that ended with this daemon's last process, and the mounts that config has
// since dropped. Whether there is still a workspace shows only when it announces itself.
func (c *Catalog) buryOwnInstances(ctx context.Context) error {
	var own []string
	c.mu.Lock()
	for _, record := range c.records {
		if record.Worker == bus.OwnWorker {
			own = append(own, record.ID)
		}
	}
	settings := c.settings
	c.mu.Unlock()
	for _, id := range own {
		err := c.updateSource(ctx, id, func(record *sourceRecord) (bool, error) {
			for _, instance := range record.Instances {
				c.roster.remove(instanceKey{record.Worker, instance.ID})
			}
			if record.Instances = nil; !settings.reserved(id) && id != workspaceSource {
				record.forget()
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// dropUnusedPieces deletes pieces that have been out of use for longer than an announcement may take.
func (c *Catalog) dropUnusedPieces(ctx context.Context) error {
	used, unused := map[string]bool{}, map[string]uint64{}
	c.mu.Lock()
	for _, record := range c.records {
		c.piecesInUse(record, used)
	}
	for digest, p := range c.pieces {
		if used[digest] {
			p.needed = time.Now()
		} else if time.Since(p.needed) > 2*c.patience() {
			unused[digest] = p.revision
		}
	}
	c.mu.Unlock()
	for digest, revision := range unused {
		// An empty entry that soon expires is a deletion that fails if someone has written the piece again.
		_, err := c.bucket.Swap(ctx, piecePrefix+digest, entry{}, revision, jetstream.WithMsgTTL(time.Minute))
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}

// Forget removes a source that has no live instance, and frees its id.
func (c *Catalog) Forget(ctx context.Context, source string) error {
	unknown := schemas.Errorf(schemas.CodeNotFound, "there is no source %q", clip(source))
	if !sourceID.MatchString(source) {
		return unknown
	}
	return c.updateSource(ctx, source, func(record *sourceRecord) (bool, error) {
		if record.Forgotten {
			return false, unknown
		}
		for _, instance := range record.Instances {
			if instance.serving() && !c.silent(record.Worker, instance.ID) {
				return false, schemas.Errorf(schemas.CodeConflict,
					"source %q has a live instance, %s: stop it, or wait until it has been silent for %s", source, instance.ID, c.options.Silence)
			}
		}
		record.forget()
		return true, nil
	})
}

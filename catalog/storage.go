package catalog

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

const (
	bucketName   = "catalog"
	sourcePrefix = "source."
	piecePrefix  = "piece."
	// forgottenLife is how long the news of a forgotten source can be had.
	forgottenLife = 7 * 24 * time.Hour
)

// entry is a value in the bucket, with one field set. A source names manifests, and a manifest names runs of tools.
// Manifests and runs are pieces: immutable, and stored under their digests, so that a change writes only what is new.
type entry struct {
	Source   *sourceRecord   `json:"source,omitempty"`
	Manifest *manifest       `json:"manifest,omitempty"`
	Tools    []*schemas.Tool `json:"tools,omitempty"`
}

// manifest is one definition of a source.
type manifest struct {
	// Source has no tools: they are in the runs.
	Source schemas.Source `json:"source"`
	Runs   []string       `json:"runs,omitempty"`
	// Inherited says that the source is down and named no tools, so these are the ones that it had before.
	Inherited bool `json:"inherited,omitempty"`
}

// piece is a stored manifest or run.
type piece struct {
	entry
	revision uint64
	// needed is when it was last written, or seen in use.
	needed time.Time
}

// apply takes a change from the mirror.
func (c *Catalog) apply(change store.Change[entry]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.position = max(c.position, change.Revision)
	if digest, ok := strings.CutPrefix(change.Key, piecePrefix); ok {
		delete(c.pieces, digest)
		if change.Value.Manifest != nil || change.Value.Tools != nil {
			c.pieces[digest] = &piece{entry: change.Value, revision: change.Revision, needed: time.Now()}
		}
		if c.view.Load().partial {
			c.rebuild()
		}
		return
	}
	before, record := c.records[change.Key], change.Value.Source
	delete(c.records, change.Key)
	if record != nil {
		record.stamp(change.Revision)
		c.records[change.Key] = record
		c.expectInstances(before, record)
	}
	c.rebuild()
}

// expectInstances gives each instance that is new in the store a silence period in which to be heard here.
func (c *Catalog) expectInstances(before, record *sourceRecord) {
	for _, instance := range record.Instances {
		var known *instanceRecord
		if before != nil {
			known = before.instance(instance.ID)
		}
		if !instance.Lost && (known == nil || known.Lost) {
			c.roster.expect(instanceKey{record.Worker, instance.ID}, time.Now())
		}
	}
}

func sourceKey(id string) string { return sourcePrefix + bus.Escape(id) }

// updateSource changes a source's record at the leader, and returns once this daemon's view shows the outcome.
// A source that is not stored comes to change as forgotten. change says whether to write, and may run several times.
func (c *Catalog) updateSource(ctx context.Context, id string, change func(*sourceRecord) (bool, error)) error {
	for {
		stored, revision, err := c.bucket.Get(ctx, sourceKey(id))
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		record := stored.Source
		if record == nil {
			record = &sourceRecord{ID: id, Forgotten: true}
		}
		record.stamp(revision)
		// The pieces that the record names must be at hand.
		if err := c.mirror.Sync(ctx); err != nil {
			return err
		}
		before := standingOf(record)
		if write, err := change(record); err != nil || !write {
			return err
		}
		record.settle()
		if err := c.mirror.Sync(ctx); err != nil {
			return err
		}
		added := c.addNews(record, before)
		var options []jetstream.PublishOpt
		if record.Forgotten && record.FirstPlace == "" {
			options = append(options, jetstream.WithMsgTTL(forgottenLife))
		}
		_, err = c.bucket.Swap(ctx, sourceKey(id), entry{Source: record}, revision, options...)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return err
		}
		for _, message := range added {
			c.log.Debug().Str("source", id).Str("news", message).Msg("the catalog changed")
		}
		return c.mirror.Sync(ctx)
	}
}

// storedDefinition returns a manifest and its tools, or nil if a piece is missing. The caller holds mu.
func (c *Catalog) storedDefinition(digest string) (*manifest, []*schemas.Tool) {
	head := c.pieces[digest]
	if head == nil || head.Manifest == nil {
		return nil, nil
	}
	var tools []*schemas.Tool
	for _, run := range head.Manifest.Runs {
		if c.pieces[run] == nil {
			return nil, nil
		}
		tools = append(tools, c.pieces[run].Tools...)
	}
	return head.Manifest, tools
}

// piecesInUse adds the digests of the stored pieces that a record needs. The caller holds mu.
func (c *Catalog) piecesInUse(record *sourceRecord, into map[string]bool) {
	for _, digest := range record.definitions() {
		if head := c.pieces[digest]; head != nil && head.Manifest != nil {
			into[digest] = true
			for _, run := range head.Manifest.Runs {
				if c.pieces[run] != nil {
					into[run] = true
				}
			}
		}
	}
}

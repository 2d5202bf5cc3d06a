package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// view is the catalog at one moment, as this daemon sees it. It is immutable.
type view struct {
	settings *settings
	// sources are in order of precedence.
	sources []*source
	byID    map[string]*source
	names   *names
	// alive holds the instances that are not lost, and whether each can be sent calls.
	alive map[instanceKey]bool
	// held gives the source of each instance whose definition is stored.
	held  map[instanceKey]*source
	grace grace
	// partial says that some definition lacks a piece.
	partial bool
	// revision changes whenever a listing may.
	revision   string
	superseded chan struct{}
}

type source struct {
	*sourceRecord
	current *definition
	// versions are the definitions in use, the current one first.
	versions []*version
}

// version is a definition and who serves it.
type version struct {
	*definition
	// staffed says that some instance is neither lost nor draining, though it may not have been heard yet.
	staffed bool
	ready   []Instance
}

// names says who offers each tool name. It is shared by views until a current definition or their order changes.
type names struct {
	// offers are in order of precedence.
	offers map[string][]*Tool
	// losers holds, by source, the tools that another source's outrank.
	losers map[string][]*Tool
}

// refresh makes a new view after a change of liveness.
func (c *Catalog) refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rebuild()
}

// rebuild makes a new view, from as much of the last one as it can. The caller holds mu.
func (c *Catalog) rebuild() {
	if !c.started {
		return
	}
	old := c.view.Load()
	v := &view{settings: c.settings, byID: map[string]*source{}, held: map[instanceKey]*source{}, superseded: make(chan struct{})}
	v.alive, v.grace = c.roster.snapshot()
	for _, record := range c.records {
		c.addSource(v, record, old.byID[record.ID])
	}
	slices.SortFunc(v.sources, func(a, b *source) int {
		return cmp.Or(cmp.Compare(c.settings.place(a.sourceRecord), c.settings.place(b.sourceRecord)), cmp.Compare(a.Rank, b.Rank))
	})
	v.names = old.names
	if v.names == nil || !slices.EqualFunc(v.sources, old.sources, func(a, b *source) bool { return a.current == b.current }) {
		v.names = indexNames(v.sources)
	}
	v.revision = v.fold()
	c.view.Store(v)
	close(old.superseded)
	if v.revision != old.revision && old.revision != "" {
		changed := schemas.CatalogChanged{Revision: v.revision}
		if err := (wire.Envelope{Type: schemas.EventCatalogChanged}).Publish(c.conn, bus.CatalogChanged, "", changed); err != nil {
			c.log.Debug().Err(err).Msg("cannot publish that the catalog changed")
		}
	}
}

func (c *Catalog) addSource(v *view, record *sourceRecord, old *source) {
	s := &source{sourceRecord: record}
	if old == nil || old.Worker != record.Worker || old.WorkerGeneration != record.WorkerGeneration {
		old = &source{}
	}
	for _, digest := range record.definitions() {
		var d *definition
		if known := old.version(digest); known != nil && known.settings == c.settings {
			d = known.definition
		} else if d = c.define(record, digest, old.current); d == nil {
			v.partial = true
			continue
		}
		s.versions = append(s.versions, &version{definition: d})
	}
	if s.version(record.Current) == nil {
		return
	}
	s.current = s.versions[0].definition
	v.sources, v.byID[record.ID] = append(v.sources, s), s
	for _, instance := range record.Instances {
		key, served := instanceKey{record.Worker, instance.ID}, s.version(instance.Definition)
		if instance.Lost || served == nil {
			continue
		}
		v.held[key] = s
		if reachable, alive := v.alive[key]; alive && !instance.Draining {
			served.staffed = true
			if reachable {
				served.ready = append(served.ready, Instance{record.Worker, instance.ID, instance.MaxConcurrency, instance.Resumable})
			}
		}
	}
}

func (s *source) version(digest string) *version {
	for _, v := range s.versions {
		if v.digest == digest {
			return v
		}
	}
	return nil
}

func (s *source) staffed() bool {
	return slices.ContainsFunc(s.versions, func(v *version) bool { return v.staffed })
}

// state is a source's health. The daemon's own sources are on their way while it starts.
func (v *view) state(s *source) schemas.SourceState {
	switch staffed := s.staffed(); {
	case !staffed && v.grace.starting && s.Worker == bus.OwnWorker && len(s.Instances) == 0:
		return schemas.SourcePending
	case !staffed:
		return schemas.SourceNoWorkers
	case s.current.Source.Pending:
		return schemas.SourcePending
	case s.current.Source.Failure != "":
		return schemas.SourceFailed
	default:
		return schemas.SourceReady
	}
}

func indexNames(sources []*source) *names {
	total := 0
	for _, s := range sources {
		total += len(s.current.tools)
	}
	n := &names{offers: make(map[string][]*Tool, total), losers: map[string][]*Tool{}}
	for _, s := range sources {
		for i, tool := range s.current.tools {
			if rivals, taken := n.offers[tool.Name]; taken {
				n.offers[tool.Name] = append(rivals, tool)
				n.losers[s.ID] = append(n.losers[s.ID], tool)
			} else {
				n.offers[tool.Name] = s.current.tools[i : i+1 : i+1]
			}
		}
	}
	return n
}

// fold digests what listings depend on.
func (v *view) fold() string {
	state := []byte(v.settings.digest)
	for _, s := range v.sources {
		state = fmt.Append(state, s.ID, s.current.digest, v.state(s), s.versions[0].staffed)
	}
	return digest(state)
}

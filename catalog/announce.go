package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// dialogue is what this daemon remembers of an instance's announcements.
type dialogue struct {
	// accepted is the digest of the last message, if it completed an announcement that was taken.
	accepted string
	warnings []string
	series   series
}

func (c *Catalog) onAnnounce(req request) {
	// After a pause the message may be old, and other daemons may have stored what followed it.
	doubtful := !c.options.SoleDaemon && c.roster.waking(time.Now())
	c.later(req, func(ctx context.Context, d *dialogue) (any, error) {
		message := digest(req.data)
		if message != d.accepted || c.view.Load().held[req.key] == nil {
			d.accepted = ""
			if doubtful {
				return nil, &schemas.Error{Code: schemas.CodeOverloaded, Message: "the daemon was paused: announce again", Retryable: true}
			}
			if whole, err := c.announce(ctx, req, d); err != nil || !whole {
				return schemas.Announced{}, err
			}
			d.accepted = message
		}
		v, warnings := c.view.Load(), d.warnings
		if s := v.held[req.key]; s != nil {
			warnings = slices.Concat(warnings, v.collisions(s), s.current.strayOverrides)
		}
		return schemas.Announced{Warnings: warnings}, nil
	})
}

// announce takes an announcement or a part of one, and reports whether it is now whole.
func (c *Catalog) announce(ctx context.Context, req request, d *dialogue) (bool, error) {
	announcement, warnings, err := decodeAnnouncement(req.data)
	if err != nil {
		return false, err
	}
	if err := checkHeader(&announcement, c.pieceBudget()); err != nil {
		return false, err
	}
	id := announcement.Source.ID
	if err := checkScope(req.worker, id); err != nil {
		return false, err
	}
	if s := c.view.Load().held[req.key]; s != nil && s.ID != id {
		return false, schemas.Errorf(schemas.CodeConflict, "instance %s serves source %q: give each source an instance id of its own", req.key.id, s.ID)
	}
	whole, err := d.series.add(&announcement, warnings, len(req.data), c.options.MaxTools)
	if err != nil || whole == nil {
		return false, err
	}
	announcement.Source.Tools, d.warnings = whole.tools, whole.warnings
	draft, err := newDraft(announcement.Source)
	if err != nil {
		return false, err
	}
	if err := c.checkTools(draft); err != nil {
		return false, err
	}
	offered := offer{
		Announced: draft.digest, MaxConcurrency: announcement.MaxConcurrency, Resumable: announcement.Resumable,
		Location: announcement.Location, Down: draft.header.Pending || draft.header.Failure != "",
	}
	return true, c.updateSource(ctx, id, func(record *sourceRecord) (bool, error) { return c.enrol(ctx, record, req, offered, draft) })
}

// enrol puts an instance's announcement in its source's record, and reports whether that changed it.
func (c *Catalog) enrol(ctx context.Context, record *sourceRecord, req request, offered offer, draft *draft) (bool, error) {
	v := c.view.Load()
	if err := c.checkClaim(v.settings, record, req, offered.Location); err != nil {
		return false, err
	}
	if record.Forgotten {
		record.Worker, record.WorkerGeneration, record.Forgotten = req.worker.Name, req.worker.Generation, false
	}
	record.FirstPlace = cmp.Or(record.FirstPlace, draft.header.Place)
	known, requestID := record.instance(req.key.id), digest([]byte(req.reply))[:12]
	next := instanceRecord{ID: req.key.id, offer: offered}
	if known != nil {
		if !known.Lost && v.held[req.key] != nil && known.offer == offered || !c.options.SoleDaemon && slices.Contains(known.Requests, requestID) {
			return false, nil
		}
		next.Draining, next.Requests = known.Draining, known.Requests
	}
	if req.reply != "" {
		next.Requests = last(append(next.Requests, requestID), keptRequests)
	}
	var err error
	if next.Definition, err = c.storeDraft(ctx, draft, record); err != nil {
		return false, err
	}
	if known != nil && known.Announced == offered.Announced {
		*known = next
	} else {
		record.Instances = append(slices.DeleteFunc(record.Instances, func(i instanceRecord) bool { return i.ID == next.ID }), next)
	}
	return true, nil
}

// checkClaim says why an instance may not serve a source, if it may not.
func (c *Catalog) checkClaim(settings *settings, record *sourceRecord, req request, location string) error {
	key := req.key
	if record.Forgotten && key.worker != bus.OwnWorker && settings.reserved(record.ID) {
		return schemas.Errorf(schemas.CodeForbidden, "source.id %q is reserved for one of the daemon's own sources", record.ID)
	}
	if err := record.checkOwner(req.worker); err != nil {
		return err
	}
	if settings.sources[record.ID].Shared {
		return nil
	}
	for _, other := range record.Instances {
		if other.ID != key.id && other.serving() && other.Location != location && !c.silent(key.worker, other.ID) {
			return schemas.Errorf(schemas.CodeConflict, "source %q is served at %q, and this instance is at %q: if both reach the same state, set shared: true for the source in config",
				record.ID, other.Location, location)
		}
	}
	return nil
}

// checkOwner refuses a worker other than the one to which the source belongs.
func (r *sourceRecord) checkOwner(worker schemas.Identity) error {
	switch {
	case r.Forgotten:
	case r.Worker != worker.Name:
		return schemas.Errorf(schemas.CodeForbidden, "source.id %q belongs to another worker: choose another, or have an admin forget that source", r.ID)
	case r.WorkerGeneration != worker.Generation:
		return schemas.Errorf(schemas.CodeForbidden, "source.id %q belongs to a removed worker that had this name: have an admin forget that source", r.ID)
	}
	return nil
}

// collisions words the names that a source loses.
func (v *view) collisions(s *source) []string {
	const worded = 20
	losers := v.names.losers[s.ID]
	var lines []string
	for _, tool := range losers[:min(len(losers), worded)] {
		lines = append(lines, fmt.Sprintf("tool %q is shadowed by source %q, for agents that may use both", tool.Name, v.names.offers[tool.Name][0].Source))
	}
	if len(losers) > worded {
		lines = append(lines, fmt.Sprintf("%d more tools are shadowed", len(losers)-worded))
	}
	return lines
}

// CheckConfigured reports two of the daemon's own sources that offer one tool name, callable or not.
func (c *Catalog) CheckConfigured() error {
	v := c.view.Load()
	// Tools that are only remembered from an earlier run may have been renamed since.
	configured := func(t *Tool) bool {
		s := v.byID[t.Source]
		return s.Worker == bus.OwnWorker && s.ID != builtinSource && s.staffed() && !s.current.Inherited
	}
	for _, s := range v.sources {
		for _, loser := range v.names.losers[s.ID] {
			offers := v.names.offers[loser.Name]
			if i := slices.IndexFunc(offers, configured); configured(loser) && offers[i] != loser {
				return fmt.Errorf("sources %q and %q both have a tool named %q: give one of them another prefix", offers[i].Source, s.ID, loser.Name)
			}
		}
	}
	return nil
}

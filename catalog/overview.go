package catalog

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/schemas"
)

// Sources describes every source, in order of precedence.
func (c *Catalog) Sources() []schemas.SourceStatus { return c.statuses(c.view.Load()) }

func (c *Catalog) statuses(v *view) []schemas.SourceStatus {
	statuses := make([]schemas.SourceStatus, len(v.sources))
	for i, s := range v.sources {
		header := s.current.Source
		statuses[i] = schemas.SourceStatus{
			ID: s.ID, Name: header.Name, Description: header.Description, Metadata: header.Metadata, Worker: s.Worker,
			State: v.state(s), Failure: header.Failure, Notices: slices.Concat(header.Notices, v.collisions(s), s.current.strayOverrides),
			ToolCount: len(s.current.tools), Instances: []schemas.InstanceStatus{},
		}
		for _, instance := range s.Instances {
			if seen, present := c.roster.lastSeen(instanceKey{s.Worker, instance.ID}); present && !instance.Lost {
				statuses[i].Instances = append(statuses[i].Instances, schemas.InstanceStatus{
					Instance: instance.ID, MaxConcurrency: instance.MaxConcurrency, Resumable: instance.Resumable,
					Draining: instance.Draining, Current: instance.Definition == s.Current, LastSeen: seen.UTC(),
				})
			}
		}
	}
	return statuses
}

// Overview is the catalog as operators see it: every source, and a page of tools with why each is hidden, if it is.
func (c *Catalog) Overview(ctx context.Context, req schemas.CatalogRequest) (schemas.Catalog, error) {
	offset, err := strconv.Atoi(cmp.Or(req.Cursor, "0"))
	if err != nil || offset < 0 {
		return schemas.Catalog{}, invalid("cursor is not one that catalog returned")
	}
	if req.Limit < 0 {
		return schemas.Catalog{}, invalid("limit must not be negative, got %d", req.Limit)
	}
	a := audience{view: c.fresh(ctx), agent: schemas.Identity{Role: schemas.RoleAgent, Scope: []string{"*"}}}
	if req.Source != "" && a.byID[req.Source] == nil {
		return schemas.Catalog{}, schemas.Errorf(schemas.CodeNotFound, "there is no source %q", clip(req.Source))
	}
	tools, err := c.selectTools(ctx, a.view, req)
	if err != nil {
		return schemas.Catalog{}, err
	}
	page := schemas.Catalog{Sources: c.statuses(a.view), Tools: []schemas.ListedTool{}}
	encoded, err := wire.Marshal(page)
	if err != nil {
		return schemas.Catalog{}, err
	}
	room := int(c.conn.MaxPayload()/2) - len(encoded)
	for i := offset; i < len(tools); i++ {
		listed := a.entry(tools[i], cmp.Or(a.barred(tools[i]), a.heldBack(tools[i], nil)))
		if encoded, err = wire.Marshal(listed); err != nil {
			return schemas.Catalog{}, err
		}
		if room -= len(encoded) + 1; i > offset && (room < 0 || i-offset == req.Limit) {
			page.NextCursor = strconv.Itoa(i)
			break
		}
		page.Tools = append(page.Tools, listed)
	}
	return page, nil
}

func (c *Catalog) selectTools(ctx context.Context, v *view, req schemas.CatalogRequest) (tools []*Tool, err error) {
	if !blank(req.Query) {
		tools, _, err = c.search(ctx, v, req.Query, maxHits, func(t *Tool) bool { return req.Source == "" || t.Source == req.Source })
		return tools, err
	}
	for _, s := range v.sources {
		if req.Source == "" || s.ID == req.Source {
			tools = append(tools, s.current.tools...)
		}
	}
	return tools, nil
}

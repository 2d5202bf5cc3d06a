package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/schemas"
)

// Instance is a worker process that can be sent calls.
type Instance struct {
	Worker, ID     string
	MaxConcurrency int
	Resumable      bool
}

// Resolve finds the tool that an agent means by a name. The error is not_found with no tool, or unavailable with one.
func (c *Catalog) Resolve(ctx context.Context, agent schemas.Identity, name string) (*Tool, *schemas.Error) {
	v := c.view.Load()
	if tool := v.winner(agent, name); tool != nil && v.unavailable(tool) == "" {
		return tool, nil
	}
	v = c.fresh(ctx)
	tool := v.winner(agent, name)
	if tool == nil {
		return nil, v.notFound(agent, name)
	}
	s, reason := v.byID[tool.Source], v.unavailable(tool)
	// Calls that were under way before a restart wait for the daemon's own sources to come back.
	returning := v.grace.starting && s.Worker == bus.OwnWorker && v.state(s) == schemas.SourcePending
	if reason == "" || returning {
		return tool, nil
	}
	return tool, unavailable(tool, reason, v.explain(s, reason))
}

func mayUse(agent schemas.Identity, source string) bool {
	return source == builtinSource || identity.InScope(agent, source)
}

func (v *view) winner(agent schemas.Identity, name string) *Tool {
	for _, tool := range v.names.offers[name] {
		if mayUse(agent, tool.Source) {
			return tool
		}
	}
	return nil
}

// unavailable is why a tool of this view cannot be called, or empty.
func (v *view) unavailable(t *Tool) schemas.Unavailable {
	s := v.byID[t.Source]
	switch {
	case !s.staffed():
		return schemas.UnavailableNoWorkers
	case t.Unavailable != "":
		return t.Unavailable
	case s.current.down():
		return schemas.UnavailableTemporarily
	case s.versions[0].staffed || slices.ContainsFunc(s.versions, func(d *version) bool { return d.staffed && d.callable(t) }):
		return ""
	default:
		return schemas.UnavailableNoWorkers
	}
}

func (v *view) explain(s *source, reason schemas.Unavailable) string {
	switch state := v.state(s); {
	case state == schemas.SourcePending:
		return "its source " + s.ID + " is still connecting"
	case state == schemas.SourceFailed:
		return "its source " + s.ID + " is down: " + clip(s.current.Source.Failure)
	case reason == schemas.UnavailableNoWorkers:
		return "no worker of its source " + s.ID + " is running"
	default:
		return "its source " + s.ID + " says " + string(reason)
	}
}

func unavailable(t *Tool, reason schemas.Unavailable, why string) *schemas.Error {
	return &schemas.Error{
		Code: schemas.CodeUnavailable, Message: t.Name + " cannot be called now: " + why,
		Details:   json.RawMessage(`{"reason":"` + reason + `"}`),
		Retryable: reason == schemas.UnavailableNoWorkers || reason == schemas.UnavailableTemporarily,
	}
}

func (v *view) notFound(agent schemas.Identity, name string) *schemas.Error {
	message := fmt.Sprintf("there is no tool named %q", clip(name))
	if nearest := v.nearest(agent, name); len(nearest) > 0 {
		message += "; the nearest names are " + strings.Join(nearest, ", ")
	}
	if pending := v.pending(agent); len(pending) > 0 {
		message += "; still connecting: " + some(pending)
	}
	return &schemas.Error{Code: schemas.CodeNotFound, Message: message}
}

// nearest ranks the names in an agent's scope by edit distance. One that only adds or lacks a prefix counts as near.
func (v *view) nearest(agent schemas.Identity, name string) []string {
	const wanted, longestName, shortestStem = 3, 64, 4
	type candidate struct {
		name     string
		distance int
	}
	name = strings.ToLower(name[:min(len(name), longestName)])
	var best []candidate
	for _, s := range v.sources {
		if !mayUse(agent, s.ID) {
			continue
		}
		for _, tool := range s.current.tools {
			other := strings.ToLower(tool.Name)
			affixed := min(len(name), len(other)) >= shortestStem && (strings.HasSuffix(name, other) || strings.HasSuffix(other, name))
			// No distance is less than the difference in length, which rules out most of a large catalog.
			distance := max(len(name)-len(other), len(other)-len(name))
			if affixed {
				distance = min(distance, 1)
			} else if len(best) < wanted || distance < best[wanted-1].distance {
				distance = levenshtein.ComputeDistance(name, other)
			}
			// The built-in tools are seldom what was meant.
			if s.ID == builtinSource && distance > shortestStem || len(best) == wanted && distance >= best[wanted-1].distance {
				continue
			}
			if next := (candidate{tool.Name, distance}); !slices.Contains(best, next) {
				best = append(best, next)
				slices.SortStableFunc(best, func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) })
				best = best[:min(len(best), wanted)]
			}
		}
	}
	found := make([]string, len(best))
	for i := range best {
		found[i] = best[i].name
	}
	return found
}

// Instances lists those that can take a call to the tool, as it is defined. The caller must not change the list.
func (c *Catalog) Instances(t *Tool) []Instance {
	s := c.view.Load().byID[t.Source]
	if s == nil {
		return nil
	}
	var found []Instance
	for _, version := range s.versions {
		if !version.callable(t) {
			continue
		}
		if len(found) == 0 {
			found = version.ready
		} else {
			found = slices.Concat(found, version.ready)
		}
	}
	return found
}

// Alive reports whether an instance may still answer. Until this daemon has listened for a full silence period, any may.
func (c *Catalog) Alive(worker, instance string) bool {
	v := c.view.Load()
	if _, alive := v.alive[instanceKey{worker, instance}]; alive {
		return true
	}
	return v.grace.listening && (worker != bus.OwnWorker || !c.options.SoleDaemon)
}

// Unreachable leaves an instance that did not take a message out of Instances, until it is next heard.
func (c *Catalog) Unreachable(worker, instance string) {
	if c.roster.doubt(instanceKey{worker, instance}) {
		c.refresh()
	}
}

package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/schemas"
)

// The built-in tools, each of which is listed only when it is of use.
const (
	findTools  = "find_tools"
	readResult = "read_result"
	jobResult  = "job_result"
)

// Listing is all that an agent may call. It is the same, byte for byte, while nothing changes.
type Listing struct {
	Tools          []schemas.ListedTool
	Instructions   string
	PendingSources []string
	Exact          bool
	Notices        []schemas.Notice
	// Revision differs between listings whose tools differ.
	Revision string
}

// audience is an agent's side of a view.
type audience struct {
	*view
	agent  schemas.Identity
	denied func(*Tool) string
}

// List returns the tools in the agent's scope: a query's hits first, then by precedence, and the built-in ones last.
// denied, which may be nil, gives the reason if policy always denies a tool to this agent.
func (c *Catalog) List(ctx context.Context, agent schemas.Identity, req schemas.ToolsRequest, denied func(*Tool) (reason string)) (Listing, error) {
	loaded, err := c.loadedIn(ctx, agent, req.SessionID)
	if err != nil {
		return Listing{}, err
	}
	a := audience{c.fresh(ctx), agent, denied}
	listing := Listing{Tools: []schemas.ListedTool{}, PendingSources: a.pending(agent), Notices: a.standingNotices(agent)}
	hits, notices, err := c.search(ctx, a.view, req.Query, req.Limit, a.findable)
	if err != nil {
		return Listing{}, err
	}
	listing.Notices = append(listing.Notices, notices...)
	found := make(map[*Tool]bool, len(hits))
	for _, tool := range hits {
		listing.Tools, found[tool] = append(listing.Tools, a.entry(tool, "")), true
	}

	listing.Exact = len(listing.PendingSources) == 0
	var instructions []string
	for _, s := range a.listedSources() {
		// A source's instructions stand as soon as a tool of it can be found, so that loading one leaves the prompt alone.
		useful := false
		for _, tool := range s.current.tools {
			held := a.heldBack(tool, loaded)
			if held != "" && !req.All && (useful || s.ID == builtinSource) {
				continue
			}
			barred := a.barred(tool)
			useful = useful || barred == "" && (held == "" || s.ID != builtinSource)
			if barred == "" {
				barred = held
			}
			// A built-in tool that is not due is not missing, so there is nothing to explain.
			if !found[tool] && (barred == "" || req.All && (held == "" || s.ID != builtinSource)) {
				listing.Tools = append(listing.Tools, a.entry(tool, barred))
			}
		}
		if text := s.current.Source.Instructions; useful && text != nil {
			instructions = append(instructions, strings.TrimSpace(*text))
		}
		listing.Exact = listing.Exact && (!s.current.Source.Incomplete || !s.staffed())
	}
	listing.Instructions = strings.Join(instructions, "\n\n")
	state := []byte(a.revision)
	for i := range listing.Tools {
		state = append(append(append(state, ' '), listing.Tools[i].Name...), listing.Tools[i].Hidden...)
	}
	listing.Revision = digest(state)
	return listing, nil
}

func (a audience) listedSources() []*source {
	var listed []*source
	for _, s := range a.sources {
		if s.ID != builtinSource && mayUse(a.agent, s.ID) {
			listed = append(listed, s)
		}
	}
	if builtin := a.byID[builtinSource]; builtin != nil {
		listed = append(listed, builtin)
	}
	return listed
}

// barred is why the agent cannot call a tool in its scope, or empty.
func (a audience) barred(t *Tool) string {
	if winner := a.winner(a.agent, t.Name); winner != t {
		return "shadowed by " + winner.Source
	}
	if reason := a.unavailable(t); reason != "" {
		return "unavailable: " + string(reason)
	}
	if a.denied != nil {
		return a.denied(t)
	}
	return ""
}

// heldBack is why a tool is not listed even if it can be called, or empty.
func (a audience) heldBack(t *Tool, loaded map[string]bool) string {
	if t.Deferred && !loaded[t.Name] {
		return "deferred"
	}
	if t.Source == builtinSource && !loaded[t.Name] && !a.due(t.Name) {
		return "not needed yet"
	}
	return ""
}

func (a audience) due(builtin string) bool {
	inScope := func(has func(*definition) bool) bool {
		return slices.ContainsFunc(a.sources, func(s *source) bool { return has(s.current) && mayUse(a.agent, s.ID) })
	}
	switch builtin {
	case findTools:
		return inScope(func(d *definition) bool { return d.deferred })
	case jobResult:
		return inScope(func(d *definition) bool { return d.background })
	default:
		return builtin != readResult
	}
}

func (a audience) findable(t *Tool) bool {
	return t.Source != builtinSource && mayUse(a.agent, t.Source) && a.barred(t) == ""
}

func (a audience) entry(t *Tool, hidden string) schemas.ListedTool {
	listed := schemas.ListedTool{Tool: t.Tool, Source: t.Source, Hidden: hidden}
	if hidden != "" {
		listed.Unavailable = a.unavailable(t)
		if winner := a.winner(a.agent, t.Name); winner != t {
			listed.ShadowedBy = winner.Source
		}
	}
	return listed
}

// Find returns the tools that match a query and that the agent can call, best first, and loads them in the session.
func (c *Catalog) Find(ctx context.Context, agent schemas.Identity, session, query string, limit int, denied func(*Tool) (reason string)) ([]schemas.ListedTool, []schemas.Notice, error) {
	a := audience{c.fresh(ctx), agent, denied}
	hits, notices, err := c.search(ctx, a.view, query, limit, a.findable)
	if err != nil {
		return nil, nil, err
	}
	tools := make([]schemas.ListedTool, len(hits))
	var deferred []string
	for i, tool := range hits {
		if tools[i] = a.entry(tool, ""); tool.Deferred {
			deferred = append(deferred, tool.Name)
		}
	}
	if err := c.Load(ctx, agent, session, deferred...); err != nil {
		return nil, nil, err
	}
	return tools, notices, nil
}

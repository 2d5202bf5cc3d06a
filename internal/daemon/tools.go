package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/internal/provider"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

func (d *Daemon) tools(ctx context.Context, from caller, request schemas.ToolsRequest) (schemas.Tools, error) {
	err := cmp.Or(optionalID("session_id", request.SessionID), knownFormat(request.Format),
		notNegative("limit", request.Limit), label("query", request.Query))
	if err == nil && request.All && request.Format != "" {
		err = invalid("all cannot go with format, since a provider's shape has no place for why a tool cannot be called")
	}
	if err != nil {
		return schemas.Tools{}, err
	}
	listing, err := d.catalog.List(ctx, from.Identity, request, d.deniedTo(from.Name))
	if err != nil {
		return schemas.Tools{}, err
	}
	entries, err := toolEntries(request.Format, listing.Tools)
	if err != nil {
		return schemas.Tools{}, err
	}
	first, err := pageStart(request.Cursor, listing.Revision, len(entries))
	if err != nil {
		return schemas.Tools{}, err
	}
	page := schemas.Tools{
		Tools: []json.RawMessage{}, Instructions: listing.Instructions, Exact: listing.Exact, Notices: listing.Notices,
		PendingSources: append([]string{}, listing.PendingSources...),
	}
	room := int(d.router.nc.MaxPayload())*7/8 - 2*len(listing.Instructions)
	for i, entry := range entries[first:] {
		if room -= len(entry) + 1; room < 0 && i > 0 {
			page.NextCursor = strconv.Itoa(first+i) + "." + listing.Revision
			break
		}
		page.Tools = append(page.Tools, entry)
	}
	return page, nil
}

// deniedTo says why policy never lets the agent call a tool.
func (d *Daemon) deniedTo(agent string) func(*catalog.Tool) string {
	return func(tool *catalog.Tool) string { return d.permission.AlwaysDenied(agent, tool.Source, &tool.Tool) }
}

func toolEntries(shape schemas.Format, tools []schemas.ListedTool) (entries []json.RawMessage, err error) {
	if shape != "" {
		return provider.Tools(shape, tools)
	}
	entries = make([]json.RawMessage, len(tools))
	for i := range tools {
		if entries[i], err = wire.Marshal(&tools[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// pageStart refuses to go on with a listing that has changed, since its pages would skip or repeat tools.
func pageStart(cursor, revision string, count int) (int, error) {
	if cursor == "" {
		return 0, nil
	}
	digits, listed, _ := strings.Cut(cursor, ".")
	first, err := strconv.Atoi(digits)
	switch {
	case err == nil && listed != "" && listed != revision:
		return 0, schemas.Errorf(schemas.CodeConflict, "the tools have changed since the first page: list them again")
	case err != nil || listed == "" || first < 0 || first > count:
		return 0, invalid("cursor is not one that this request has returned")
	}
	return first, nil
}

package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolbus/toolbus/internal/wire"
)

// maxPages ends the listing of a server whose cursors never run out.
const maxPages = 10_000

// Listing is a server's tools, each undecoded, so that a broken one spoils no other.
type Listing struct {
	Tools []json.RawMessage
	// Cut says that paging did not end by itself, so that there may be more.
	Cut bool
}

// Tools reads every page of the server's list.
func (c *Client) Tools(ctx context.Context) (Listing, error) {
	var listing Listing
	var params map[string]any
	seen := map[string]bool{}
	for size := 0; size < maxMessageBytes && len(seen) < maxPages; {
		raw, err := c.send(ctx, request{method: "tools/list", params: params})
		if refusal, ok := errors.AsType[*ServerError](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
			return listing, nil
		}
		if err != nil {
			return Listing{}, fmt.Errorf("list tools: %w", err)
		}
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
		}
		if err := wire.Unmarshal(raw, &page); err != nil {
			return Listing{}, fmt.Errorf("unreadable list of tools: %w", err)
		}
		listing.Tools = append(listing.Tools, page.Tools...)
		if page.NextCursor == "" {
			return listing, nil
		}
		if seen[page.NextCursor] {
			break
		}
		seen[page.NextCursor], size = true, size+len(raw)
		params = map[string]any{"cursor": page.NextCursor}
	}
	listing.Cut = true
	return listing, nil
}

// Call is one tool call.
type Call struct {
	Name string
	// Arguments is an object, sent digit for digit.
	Arguments json.RawMessage
	// InputSchema names the arguments that are repeated in HTTP headers.
	InputSchema json.RawMessage
	Meta        map[string]any
	// Progress must not block.
	Progress func(message string, count, total float64)
}

// Call returns the server's result, a *ServerError or a *NotRunError. After any other error, the call may or may not
// have had its effect. When the context ends, the server is asked to stop, and has a moment in which to answer.
func (c *Client) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	if len(call.Arguments) == 0 {
		call.Arguments = json.RawMessage("{}")
	}
	r := request{
		method: "tools/call", params: map[string]any{"name": call.Name, "arguments": call.Arguments},
		meta: call.Meta, progress: call.Progress, cancellable: true,
	}
	if c.web != nil && c.Info.modern() {
		r.headers = argumentHeaders(call.InputSchema, call.Arguments)
	}
	return c.send(ctx, r)
}

package catalog

import (
	"context"

	"github.com/toolbus/toolbus/schemas"
)

const maxHits = 1000

func (c *Catalog) search(_ context.Context, _ *view, query string, _ int, _ func(*Tool) bool) ([]*Tool, []schemas.Notice, error) {
	if blank(query) {
		return nil, nil, nil
	}
	return nil, []schemas.Notice{{Message: "There is no search index."}}, nil
}

package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/catalog/internal/search"
	"github.com/toolbus/toolbus/schemas"
)

const (
	defaultHits   = 5
	maxHits       = 1000
	maxQueryBytes = 4 << 10
)

// finder keeps the search indexes in step with the catalog.
type finder struct {
	mu      sync.Mutex
	lexical search.Index
	// vector is nil unless config names an endpoint.
	vector   search.Index
	endpoint search.Endpoint
	// indexed is what the indexes hold, by source.
	indexed map[string]*definition
	closed  bool
}

// index is a search index as config sets it up.
type index struct {
	search.Index
	name  string
	limit int
}

// keepIndexed spares the first search after a change from the work.
func (c *Catalog) keepIndexed() {
	for {
		changed := c.Changed()
		c.indexes()
		select {
		case <-c.life.Done():
			return
		case <-changed:
		}
	}
}

// indexes brings the indexes up to the latest view, and returns them.
func (c *Catalog) indexes() []index {
	f := &c.finder
	f.mu.Lock()
	defer f.mu.Unlock()
	v := c.view.Load()
	settings := v.settings.search
	var endpoint search.Endpoint
	if e := settings.Embeddings; e != nil && !f.closed {
		endpoint = search.Endpoint{URL: e.URL, Model: e.Model, APIKey: e.APIKey}
	}
	if put, remove := changesSince(f.indexed, v); put != nil || remove != nil {
		f.lexical.Update(put, remove)
		if f.vector != nil && endpoint == f.endpoint {
			f.vector.Update(put, remove)
		}
	}
	if endpoint != f.endpoint {
		f.closeVector()
		if f.endpoint = endpoint; endpoint != (search.Endpoint{}) {
			f.vector = search.NewVector(endpoint, c.log)
			f.vector.Update(changesSince(map[string]*definition{}, v))
		}
	}
	indexes := []index{{f.lexical, "lexical", cmp.Or(settings.Limit, defaultHits)}}
	if f.vector != nil {
		indexes = append(indexes, index{f.vector, "vector", cmp.Or(settings.Embeddings.Limit, defaultHits)})
	}
	return indexes
}

func (f *finder) closeVector() {
	if f.vector != nil {
		f.vector.Close()
		f.vector = nil
	}
}

func (f *finder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.closeVector()
	f.lexical.Close()
}

// changesSince lists the tools that differ between what is indexed and a view, and notes the view as indexed.
func changesSince(indexed map[string]*definition, v *view) (put []search.Document, remove []search.Key) {
	for id, old := range indexed {
		s := v.byID[id]
		if s != nil && s.current == old {
			continue
		}
		for _, tool := range old.tools {
			if s == nil || s.current.byName[tool.Name] == nil {
				remove = append(remove, search.Key{Source: id, Name: tool.Name})
			}
		}
		if s == nil {
			delete(indexed, id)
		}
	}
	for _, s := range v.sources {
		old := indexed[s.ID]
		if old == s.current || s.ID == builtinSource {
			continue
		}
		for _, tool := range s.current.tools {
			if old == nil || old.byName[tool.Name] != tool {
				put = append(put, documentOf(tool))
			}
		}
		indexed[s.ID] = s.current
	}
	return put, remove
}

func documentOf(t *Tool) search.Document {
	var schema struct {
		Properties map[string]json.RawMessage `json:"properties"`
	}
	_ = wire.Unmarshal(t.InputSchema, &schema) // a tool may have none
	details := []string{t.Source}
	for name, raw := range schema.Properties {
		var property struct {
			Description string `json:"description"`
		}
		_ = wire.Unmarshal(raw, &property) // a schema may be just true or false
		details = append(details, name, property.Description)
	}
	return search.Document{
		Key: search.Key{Source: t.Source, Name: t.Name}, Title: t.DisplayName, Description: t.Description,
		Details: strings.Join(details, " "), Examples: t.Examples,
	}
}

// search asks every index at once, each for its own number of hits, and takes their answers in turns.
func (c *Catalog) search(ctx context.Context, v *view, query string, limit int, accept func(*Tool) bool) ([]*Tool, []schemas.Notice, error) {
	switch {
	case limit < 0:
		return nil, nil, invalid("limit must not be negative, got %d", limit)
	case blank(query):
		return nil, nil, nil
	case limit > maxHits:
		return nil, nil, schemas.Errorf(schemas.CodeTooLarge, "limit may be %d at most, got %d", maxHits, limit)
	case len(query) > maxQueryBytes:
		return nil, nil, schemas.Errorf(schemas.CodeTooLarge, "query may have %d bytes, got %d", maxQueryBytes, len(query))
	}
	// accept is the caller's, and need not be safe for concurrent use. An index may be ahead of the view.
	var accepting sync.Mutex
	acceptKey := func(key search.Key) bool {
		accepting.Lock()
		defer accepting.Unlock()
		tool := v.tool(key)
		return tool != nil && accept(tool)
	}
	indexes := c.indexes()
	answers, errs := make([][]search.Key, len(indexes)), make([]error, len(indexes))
	var asking sync.WaitGroup
	for i, index := range indexes {
		asking.Go(func() { answers[i], errs[i] = index.Search(ctx, query, cmp.Or(limit, index.limit), acceptKey) })
	}
	asking.Wait()
	var notices []schemas.Notice
	for i, err := range errs {
		if err != nil {
			notices = append(notices, schemas.Notice{Message: "The " + indexes[i].name + " search failed, so tools may be missing: " + err.Error()})
		}
	}
	return v.interleave(answers), notices, nil
}

func (v *view) tool(key search.Key) *Tool {
	if s := v.byID[key.Source]; s != nil {
		return s.current.byName[key.Name]
	}
	return nil
}

func (v *view) interleave(answers [][]search.Key) (tools []*Tool) {
	taken := map[search.Key]bool{}
	for rank, more := 0, true; more; rank++ {
		more = false
		for _, keys := range answers {
			if rank >= len(keys) {
				continue
			}
			if more = true; !taken[keys[rank]] {
				taken[keys[rank]] = true
				tools = append(tools, v.tool(keys[rank]))
			}
		}
	}
	return tools
}

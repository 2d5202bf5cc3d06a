package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// loadedLife is how long a session that never ends keeps its tools, from the last one that it loaded.
	loadedLife = 7 * 24 * time.Hour
	maxLoaded  = 2000
)

func sessionKey(agent schemas.Identity, session string) string {
	return bus.Escape(identity.UniqueName(agent.Name, agent.Generation)) + "." + bus.Escape(session)
}

// Load adds tools to those that a session lists although they are deferred. It writes only when one is new.
func (c *Catalog) Load(ctx context.Context, agent schemas.Identity, session string, names ...string) error {
	if session == "" || len(names) == 0 {
		return nil
	}
	for key := sessionKey(agent, session); ; {
		loaded, revision, err := c.loaded.Get(ctx, key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		before := len(loaded)
		for _, name := range names {
			if !slices.Contains(loaded, name) {
				loaded = append(loaded, name)
			}
		}
		if len(loaded) == before {
			return nil
		}
		_, err = c.loaded.Swap(ctx, key, last(loaded, maxLoaded), revision, jetstream.WithMsgTTL(loadedLife))
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// EndSession drops the tools that a session has loaded.
func (c *Catalog) EndSession(ctx context.Context, agent schemas.Identity, session string) error {
	if loaded, err := c.loadedIn(ctx, agent, session); err != nil || len(loaded) == 0 {
		return err
	}
	return c.loaded.Delete(ctx, sessionKey(agent, session))
}

func (c *Catalog) loadedIn(ctx context.Context, agent schemas.Identity, session string) (map[string]bool, error) {
	loaded := map[string]bool{}
	if session == "" {
		return loaded, nil
	}
	names, _, err := c.loaded.Get(ctx, sessionKey(agent, session))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	for _, name := range names {
		loaded[name] = true
	}
	return loaded, nil
}

package catalog

import (
	"context"

	"github.com/toolbus/toolbus/schemas"
)

// Lookup is Resolve from memory alone. On a cluster it may miss what another daemon has just stored, unless Sync comes first.
func (c *Catalog) Lookup(agent schemas.Identity, name string) (*Tool, *schemas.Error) {
	done, cancel := context.WithCancel(context.Background())
	cancel()
	return c.Resolve(done, agent, name)
}

// Sync reads all that other daemons have stored. While the store is away, the catalog stays as it is.
func (c *Catalog) Sync(ctx context.Context) { c.fresh(ctx) }

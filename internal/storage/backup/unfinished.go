package backup

import (
	"context"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/executor"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/config/settings"
	"github.com/toolbus/toolbus/internal/storage/results"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/permission"
	"github.com/toolbus/toolbus/schemas"
)

// endUnfinished ends the unfinished batches of a restored store. Their calls may have run after the backup was taken,
// so none may run again. It uses an executor that answers no requests and recovers no batches.
func endUnfinished(ctx context.Context, s settings.Settings, target *store.Store, secret identity.Secret, log zerolog.Logger) (restored Restored, err error) {
	identities, err := identity.Open(ctx, target, secret, identity.Options{})
	if err != nil {
		return restored, err
	}
	defer identities.Close()
	tools, err := catalog.Open(ctx, catalog.Options{
		Store: target, Log: log, SoleDaemon: true, MaxTools: s.MaxTools, MaxDepth: s.MaxDepth, Identity: identities.Lookup,
	})
	if err != nil {
		return restored, err
	}
	defer tools.Close()
	policy, err := permission.Compile(config.Policy{})
	if err != nil {
		return restored, err
	}
	permissions, err := permission.Open(ctx, permission.Options{Store: target, Log: log, Policy: policy})
	if err != nil {
		return restored, err
	}
	defer permissions.Close()
	large, err := results.Open(ctx, target, results.Options{Log: log})
	if err != nil {
		return restored, err
	}
	batches, err := executor.Open(ctx, executor.Options{
		Settings: s, Store: target, Catalog: tools, Permission: permissions, Results: large,
		Log: log, Key: secret.EncryptionKey(), SoleDaemon: true, Identities: identities,
		Room: func(context.Context) (used, free int64, known bool, err error) { return 0, 0, false, nil },
	})
	if err != nil {
		return restored, err
	}
	defer batches.Close()
	if restored.Unfinished, err = batches.Abandon(ctx); err != nil {
		return restored, fmt.Errorf("end the unfinished batches: %w", err)
	}

	listed, err := identities.Handle(ctx, schemas.IdentityRequest{Action: schemas.IdentityList})
	if err != nil {
		return restored, err
	}
	restored.Identities = listed.Identities
	restored.Grants, err = allGrants(ctx, permissions)
	return restored, err
}

func allGrants(ctx context.Context, permissions *permission.Engine) ([]schemas.Grant, error) {
	grants := []schemas.Grant{}
	for request := (schemas.GrantsRequest{}); ; {
		page, err := permissions.List(ctx, request, func(string) bool { return true })
		grants = append(grants, page.Grants...)
		if request.Cursor = page.NextCursor; err != nil || request.Cursor == "" {
			return grants, err
		}
	}
}

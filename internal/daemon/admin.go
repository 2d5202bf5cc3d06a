package daemon

import (
	"context"

	"github.com/toolbus/toolbus/schemas"
)

func (d *Daemon) identity(ctx context.Context, from caller, request schemas.IdentityRequest) (schemas.Identities, error) {
	// A name's grants go when it is removed, but a crash or a late reply can leave some behind.
	if _, taken := d.broker.Identities().Lookup(request.Name); request.Action == schemas.IdentityAdd && !taken {
		if err := d.permission.EndAgent(ctx, request.Name); err != nil {
			return schemas.Identities{}, err
		}
	}
	identities, err := d.broker.Identities().Handle(ctx, request)
	if err == nil && request.Action != schemas.IdentityList {
		d.log.Info().Str("admin", from.Name).Str("action", string(request.Action)).Str("identity", request.Name).Msg("an identity was changed")
	}
	if err == nil && request.Action == schemas.IdentityRemove {
		err = d.permission.EndAgent(ctx, request.Name)
	}
	return identities, err
}

func (d *Daemon) forget(ctx context.Context, _ caller, request schemas.ForgetRequest) (schemas.Empty, error) {
	return schemas.Empty{}, d.catalog.Forget(ctx, request.Source)
}

package daemon

import (
	"context"

	"github.com/toolbus/toolbus/schemas"
)

func (d *Daemon) identity(ctx context.Context, from caller, request schemas.IdentityRequest) (schemas.Identities, error) {
	identities, err := d.broker.Identities().Handle(ctx, request)
	if err == nil && request.Action != schemas.IdentityList {
		d.log.Info().Str("admin", from.Name).Str("action", string(request.Action)).Str("identity", request.Name).Msg("an identity was changed")
	}
	return identities, err
}

func (d *Daemon) forget(ctx context.Context, _ caller, request schemas.ForgetRequest) (schemas.Empty, error) {
	return schemas.Empty{}, d.catalog.Forget(ctx, request.Source)
}

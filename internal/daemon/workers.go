package daemon

import (
	"cmp"
	"context"

	"github.com/toolbus/toolbus/schemas"
)

func (d *Daemon) ask(ctx context.Context, from caller, request schemas.AskRequest) (schemas.AskAnswer, error) {
	wait, err := waitFor(request.WaitMS)
	err = cmp.Or(err, requiredID("call_key", request.CallKey), label("reason", request.Reason))
	if err == nil && len(request.Permissions) == 0 {
		err = invalid("permissions must name at least one")
	}
	if err != nil {
		return schemas.AskAnswer{}, err
	}
	return d.executor.Ask(ctx, from.Name, request, wait)
}

func (d *Daemon) upload(ctx context.Context, from caller, chunk schemas.UploadChunk) (schemas.Empty, error) {
	return schemas.Empty{}, d.executor.Upload(ctx, from.Name, chunk)
}

package daemon_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// The router checks its own handlers when it starts. This also covers the verbs that it leaves to other parts.
func TestTheDaemonAnswersEveryVerb(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	ctx, cancel := context.WithTimeout(t.Context(), daemontest.Patience)
	defer cancel()
	roles := []schemas.Role{schemas.RoleAgent, schemas.RoleApprover, schemas.RoleWorker, schemas.RoleAdmin}
	for _, route := range bus.Routes() {
		role := roles[slices.IndexFunc(roles, route.Family.Allows)]
		_, err := route.CallRaw(ctx, d.Conn(role), string(role), []byte(`{}`))
		refusal, refused := errors.AsType[*schemas.Error](err)
		if err != nil && (!refused || refusal.Code == schemas.CodeForbidden || strings.Contains(refusal.Message, "there is no verb")) {
			t.Errorf("%s: %v", route.Subject(string(role)), err)
		}
	}
}

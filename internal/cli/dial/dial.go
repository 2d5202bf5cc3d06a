// Package dial connects the command line to a daemon. The Go clients wait for a daemon to appear, but a person wants
// to be told at once that there is none.
package dial

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire/retry"
	"github.com/toolbus/toolbus/schemas"
)

// startingUp is how long to keep asking when nobody listens, because a daemon's NATS server is up before the daemon is.
const startingUp = 2 * time.Second

// As connects as the identity in TOOLBUS_URL, or else as the first role's default one. It returns the first of the roles
// whose requests a daemon answers.
func As(ctx context.Context, roles ...schemas.Role) (bus.Link, schemas.Role, error) {
	nc, err := bus.Connect(roles[0], "")
	if err != nil {
		return bus.Link{}, "", err
	}
	link, err := bus.NewLink(nc)
	var role schemas.Role
	if err == nil {
		role, err = findRole(ctx, link, roles)
	}
	if err != nil {
		nc.Close()
	}
	return link, role, err
}

func findRole(ctx context.Context, link bus.Link, roles []schemas.Role) (schemas.Role, error) {
	// The limit ends only the pauses. Each question has a timeout of its own, which must not be cut short.
	limit, cancel := context.WithTimeout(ctx, startingUp)
	defer cancel()
	var found schemas.Role
	err := retry.Policy{First: startingUp / 20}.Do(limit, func() error {
		for _, role := range roles {
			if Answers(ctx, link, role) {
				found = role
				return nil
			}
		}
		return bus.ErrNoDaemon
	})
	if err == nil {
		return found, nil
	}
	for _, role := range []schemas.Role{schemas.RoleAgent, schemas.RoleObserver} {
		if Answers(ctx, link, role) {
			return "", fmt.Errorf("%q may not do this, which takes the role %s: change TOOLBUS_URL, or unset it", link.Name, roles[0])
		}
	}
	return "", fmt.Errorf("%w that answers %q in the role %s: start one with \"toolbus serve\", or check TOOLBUS_URL",
		bus.ErrNoDaemon, link.Name, roles[0])
}

// Answers reports whether someone listens for the role's requests, by sending one that is cheap and changes nothing.
// A daemon that is slow to answer counts: the real request will wait for it.
func Answers(ctx context.Context, link bus.Link, role schemas.Role) bool {
	ctx, cancel := context.WithTimeout(ctx, startingUp)
	defer cancel()
	var err error
	switch now := (schemas.EventsRequest{Cursor: schemas.CursorNow}); role {
	case schemas.RoleAgent:
		_, err = bus.AgentEvents.Call(ctx, link.Conn, link.Name, now)
	case schemas.RoleApprover:
		_, err = bus.Grants.Call(ctx, link.Conn, link.Name, schemas.GrantsRequest{Limit: 1})
	case schemas.RoleAdmin:
		_, err = bus.Identity.Call(ctx, link.Conn, link.Name, schemas.IdentityRequest{Action: schemas.IdentityList})
	default:
		_, err = bus.QueryEvents.Call(ctx, link.Conn, link.Name, now)
	}
	return !errors.Is(err, nats.ErrNoResponders) && !bus.Refused(err, schemas.CodeForbidden)
}

// Status asks once, as the local observer or as TOOLBUS_URL says, and reports whether that was possible.
func Status(ctx context.Context) (schemas.DaemonStatus, bool) {
	nc, err := bus.Connect(schemas.RoleObserver, "")
	if err != nil {
		return schemas.DaemonStatus{}, false
	}
	defer nc.Close()
	name, err := bus.Name(nc)
	if err != nil {
		return schemas.DaemonStatus{}, false
	}
	status, err := bus.Status.Call(ctx, nc, name, schemas.Empty{})
	return status, err == nil
}

// URL is a server's URL with an identity's name and token in it.
func URL(server, name, token string) string {
	return strings.Replace(server, "://", "://"+url.UserPassword(name, token).String()+"@", 1)
}

package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/schemas"
)

type callerKey struct{}

// caller is who sent a request, and their connection to the bus.
type caller struct {
	conn     *nats.Conn
	identity schemas.Identity
	// check fails unless the token, and the console's login if there is one, still hold. It is asked again after each wait.
	check func() error
}

// Caller returns the identity behind a request to a mounted handler, and its connection. The gateway owns the
// connection, and closes it when the token is rotated or removed, which also cancels the request's context.
func Caller(r *http.Request) (*nats.Conn, schemas.Identity) {
	c := callerOf(r)
	return c.conn, c.identity
}

func callerOf(r *http.Request) caller {
	c, _ := r.Context().Value(callerKey{}).(caller)
	return c
}

func (s *Server) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, proof := bearerToken(r), ""
		if token == "" && s.guard.fromConsole(r) {
			token, proof = s.sessions.token(r), r.Header.Get(proofHeader)
		}
		identity, ok := s.options.Authenticate(token)
		if token == "" || !ok {
			refuse(w, errUnauthenticated)
			return
		}
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		if proof != "" {
			if err := s.logins.check(ctx, proof); err != nil {
				refuse(w, err)
				return
			}
			go s.logins.watch(ctx, proof, cancel)
		}
		connection, err := s.connections.get(token)
		if err != nil {
			s.options.Log.Warn().Err(err).Str("identity", identity.Name).Msg("the gateway cannot reach the bus")
			refuse(w, err)
			return
		}
		defer context.AfterFunc(connection.life, func() { cancel(context.Cause(connection.life)) })()
		c := caller{conn: connection.nc, identity: identity, check: func() error {
			if _, ok := s.options.Authenticate(token); !ok {
				return errUnauthenticated
			}
			if proof == "" {
				return nil
			}
			return s.logins.check(ctx, proof)
		}}
		next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, callerKey{}, c)))
	})
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// only keeps an authenticated handler to some roles.
func only(next http.Handler, roles ...schemas.Role) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id := callerOf(r).identity; !slices.Contains(roles, id.Role) {
			refuse(w, schemas.Errorf(schemas.CodeForbidden, "%s is for the role %s, and %s has the role %s",
				r.URL.Path, joinRoles(roles), id.Name, id.Role))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func joinRoles(roles []schemas.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, " or ")
}

func describeCaller(w http.ResponseWriter, r *http.Request) {
	respond(w, http.StatusOK, callerOf(r).identity)
}

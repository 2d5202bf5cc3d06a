package broker

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/schemas"
)

// gate lets each client of the embedded server into its identity's account, which it makes at first use. So a change
// of identities needs no reload of the server, and the server never holds a token.
type gate struct {
	server      *server.Server
	daemon      *server.Account
	daemonToken []byte
	identities  func() *identity.Registry
	log         zerolog.Logger
	// admitting is closed by admit, once the identities are loaded or never will be.
	admitting chan struct{}
	admit     func()

	// mu spans checking a token and joining the account, so that sessions misses no client of an outdated token.
	mu sync.Mutex
}

func newGate(secret identity.Secret, identities func() *identity.Registry, log zerolog.Logger) *gate {
	g := &gate{daemonToken: []byte(secret.DaemonToken()), identities: identities, log: log, admitting: make(chan struct{})}
	g.admit = sync.OnceFunc(func() { close(g.admitting) })
	return g
}

func (g *gate) export() (err error) {
	if g.daemon, err = g.server.LookupAccount(daemonAccount); err != nil {
		return err
	}
	offered := identity.Exports()
	for _, subject := range offered.Services {
		err = errors.Join(err, g.daemon.AddServiceExport(subject, nil))
	}
	for _, subject := range offered.Streams {
		err = errors.Join(err, g.daemon.AddStreamExport(subject, nil))
	}
	return err
}

// Check implements server.Authentication.
func (g *gate) Check(client server.ClientAuthentication) bool {
	login := client.GetOpts()
	if login.Username == bus.OwnWorker {
		if subtle.ConstantTimeCompare([]byte(login.Password), g.daemonToken) != 1 {
			return false
		}
		client.RegisterUser(&server.User{Username: login.Username, Account: g.daemon})
		return true
	}
	// A client that reconnects during start-up must wait, since some give up for good when refused.
	<-g.admitting
	registry := g.identities()
	if registry == nil {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	id, ok := registry.Authenticate(login.Password)
	if !ok || id.Name != login.Username {
		return false
	}
	account, err := g.account(id)
	if err != nil {
		g.log.Error().Err(err).Str("identity", id.Name).Msg("cannot set up a NATS account")
		return false
	}
	client.RegisterUser(&server.User{Username: id.Name, Account: account})
	return true
}

// accountName differs for a name that comes back with another role or scope, since a server cannot drop an account.
func accountName(id schemas.Identity) string {
	rights := sha256.Sum256(fmt.Appendf(nil, "%s %q", id.Role, id.Scope))
	return fmt.Sprintf("%s-%x", id.Name, rights[:16])
}

func (g *gate) account(id schemas.Identity) (_ *server.Account, err error) {
	account, isNew := g.server.LookupOrRegisterAccount(accountName(id))
	if !isNew {
		return account, nil
	}
	taken := identity.Imports(id)
	for _, subject := range taken.Services {
		err = errors.Join(err, account.AddServiceImport(g.daemon, subject, subject))
	}
	for _, subject := range taken.Streams {
		err = errors.Join(err, account.AddStreamImport(g.daemon, subject, ""))
	}
	return account, err
}

func (g *gate) sessions(id schemas.Identity) (end func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	listed, err := g.server.Connz(&server.ConnzOptions{Account: accountName(id), Limit: math.MaxInt32})
	if err != nil {
		g.log.Error().Err(err).Str("identity", id.Name).Msg("cannot close outdated connections")
		return func() {}
	}
	return func() {
		for _, conn := range listed.Conns {
			_ = g.server.DisconnectClientByID(conn.Cid) // fails if the client has left
		}
	}
}

package identity

import (
	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/schemas"
)

// Login is what a NATS server must know of a user. The daemon's own has the name bus.OwnWorker, and no role.
type Login struct {
	schemas.Identity
	// Password is the bcrypt hash of the token.
	Password string
}

// Logins are those of a new store: the daemon's own, and then the default identities'.
func (s Secret) Logins() ([]Login, error) { return s.logins(sorted(s.defaults())) }

// Logins are the daemon's own, and then each identity's.
func (r *Registry) Logins() ([]Login, error) { return r.secret.logins(r.records()) }

func (s Secret) logins(records []record) ([]Login, error) {
	own, err := natsPassword(s.DaemonToken())
	if err != nil {
		return nil, err
	}
	logins := []Login{{Identity: schemas.Identity{Name: bus.OwnWorker}, Password: own}}
	for _, known := range records {
		if known.Bcrypt == "" {
			if err := known.setToken(s.defaultToken(known.Name, known.Salt)); err != nil {
				return nil, err
			}
		}
		logins = append(logins, Login{Identity: known.Identity, Password: known.Bcrypt})
	}
	return logins, nil
}

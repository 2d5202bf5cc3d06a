package identity

import (
	"crypto/sha256"
	"encoding/hex"

	"golang.org/x/crypto/bcrypt"

	"github.com/toolbus/toolbus/schemas"
)

// record is an identity as stored. A default identity has none until it is changed or removed.
type record struct {
	schemas.Identity
	// Hash is the token's SHA-256. Tokens are random, so a slow hash would add nothing.
	Hash string `json:"hash,omitempty"`
	// Bcrypt is the same token in the only hashed form that a NATS server's config takes.
	Bcrypt string `json:"bcrypt,omitempty"`
	// Default says that the token derives from the secret and Salt.
	Default bool   `json:"default,omitempty"`
	Salt    string `json:"salt,omitempty"`
	// Removed records stay, so that a default identity does not come back and the next of the name gets a new generation.
	Removed bool `json:"removed,omitempty"`
}

func hashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func (r *record) setToken(token string) (err error) {
	r.Hash = hashToken(token)
	r.Bcrypt, err = natsPassword(token)
	return err
}

func natsPassword(token string) (string, error) {
	hashed, err := bcrypt.GenerateFromPassword([]byte(token), bcrypt.MinCost)
	return string(hashed), err
}

func (s Secret) defaults() map[string]record {
	records := map[string]record{}
	for _, role := range Roles() {
		name := string(role)
		records[name] = record{Identity: withFullScope(name, role), Hash: hashToken(s.defaultToken(name, "")), Default: true}
	}
	return records
}

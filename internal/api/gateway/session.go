package gateway

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	sessionLife = 7 * 24 * time.Hour
	// proofHeader carries the half of a login that the console keeps in its origin's storage. Browsers send a cookie
	// to every port of a host, so alone it would be handed to any other server on localhost that the person visits.
	proofHeader = "Toolbus-Proof"
)

// sessions seals a token into a cookie. It is kept nowhere else, so the stored logins hold no secret.
type sessions struct {
	cookieName string
	aead       cipher.AEAD
}

func newSessions(key [32]byte) sessions {
	derived := hmac.New(sha256.New, key[:])
	derived.Write([]byte("toolbus console session"))
	aead, err := chacha20poly1305.NewX(derived.Sum(nil))
	if err != nil {
		panic(err) // the key's length is fixed
	}
	// The name depends on the key, so that unrelated daemons on one host do not overwrite each other's cookie.
	derived.Write([]byte(" name"))
	return sessions{cookieName: "toolbus_" + base64.RawURLEncoding.EncodeToString(derived.Sum(nil)[:6]), aead: aead}
}

// open starts a session, and returns its cookie and the proof without which that is useless.
func (s sessions) open(token string, secure bool) (*http.Cookie, string) {
	proof := rand.Text()
	nonce := make([]byte, s.aead.NonceSize())
	rand.Read(nonce)
	content := append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(sessionLife).Unix())), token...)
	sealed := s.aead.Seal(nonce, nonce, content, []byte(proof))
	return s.cookie(base64.RawURLEncoding.EncodeToString(sealed), int(sessionLife.Seconds()), secure), proof
}

func (s sessions) cookie(value string, maxAge int, secure bool) *http.Cookie {
	return &http.Cookie{
		Name: s.cookieName, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: secure,
	}
}

// token returns the token of the request's session, or nothing.
func (s sessions) token(r *http.Request) string {
	cookie, err := r.Cookie(s.cookieName)
	if err != nil {
		return ""
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	split := s.aead.NonceSize()
	if err != nil || len(sealed) < split {
		return ""
	}
	content, err := s.aead.Open(nil, sealed[:split], sealed[split:], []byte(r.Header.Get(proofHeader)))
	if err != nil || time.Now().Unix() > int64(binary.BigEndian.Uint64(content)) {
		return ""
	}
	return string(content[8:])
}

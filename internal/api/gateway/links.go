package gateway

import (
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"sync"
	"time"
)

const (
	linkLife = 15 * time.Minute
	// maxLinks bounds one token's unused links. One more displaces its oldest.
	maxLinks = 16
)

// links holds the codes of unused login links. They are in memory only, so that no restart can revive a used one.
type links struct {
	mu     sync.Mutex
	unused []link // oldest first
}

type link struct {
	// digest is the code's hash. Comparing hashes keeps the time that a comparison takes from revealing the code.
	digest  [sha256.Size]byte
	token   string
	expires time.Time
}

func (l *links) issue(token string) (code string, expires time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropExpired()
	var own []int
	for i, unused := range l.unused {
		if unused.token == token {
			own = append(own, i)
		}
	}
	if len(own) >= maxLinks {
		l.unused = slices.Delete(l.unused, own[0], own[0]+1)
	}
	code, expires = rand.Text(), time.Now().Add(linkLife)
	l.unused = append(l.unused, link{digest: sha256.Sum256([]byte(code)), token: token, expires: expires})
	return code, expires
}

func (l *links) redeem(code string) (token string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropExpired()
	digest := sha256.Sum256([]byte(code))
	i := slices.IndexFunc(l.unused, func(unused link) bool { return unused.digest == digest })
	if i < 0 {
		return "", false
	}
	token = l.unused[i].token
	l.unused = slices.Delete(l.unused, i, i+1)
	return token, true
}

func (l *links) dropExpired() {
	now := time.Now()
	l.unused = slices.DeleteFunc(l.unused, func(unused link) bool { return now.After(unused.expires) })
}

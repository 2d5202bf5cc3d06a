package permission

import (
	"slices"
	"sync"

	"github.com/toolbus/toolbus/schemas"
)

// owner is whom a grant is for. The session is empty in a grant that outlasts sessions.
type owner struct{ agent, principal, source, session string }

func ownerOf(g *schemas.Grant) owner { return owner{g.Agent, g.Principal, g.Source, g.SessionID} }

// grantIndex holds the stored grants in memory. Its slices only grow or are replaced, so readers need no copy.
type grantIndex struct {
	mu      sync.RWMutex
	byKey   map[string]*grant
	byOwner map[owner][]*grant
}

func newGrantIndex() *grantIndex {
	return &grantIndex{byKey: map[string]*grant{}, byOwner: map[owner][]*grant{}}
}

// set puts a grant under its key, or with nil removes what is there.
func (x *grantIndex) set(key string, g *grant) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if old, ok := x.byKey[key]; ok {
		owner := ownerOf(&old.Grant)
		x.byOwner[owner] = slices.DeleteFunc(slices.Clone(x.byOwner[owner]), func(other *grant) bool { return other == old })
		if len(x.byOwner[owner]) == 0 {
			delete(x.byOwner, owner)
		}
		delete(x.byKey, key)
	}
	if g != nil {
		owner := ownerOf(&g.Grant)
		x.byKey[key], x.byOwner[owner] = g, append(x.byOwner[owner], g)
	}
}

// forCall returns the grants that may cover a call.
func (x *grantIndex) forCall(call *Call) []*grant {
	x.mu.RLock()
	defer x.mu.RUnlock()
	lasting := x.byOwner[owner{call.Agent, call.Principal, call.Source, ""}]
	if session := x.byOwner[owner{call.Agent, call.Principal, call.Source, call.Session}]; len(session) > 0 && call.Session != "" {
		return slices.Concat(session, lasting)
	}
	return lasting
}

// duplicates returns the live grants that are identical to this one.
func (x *grantIndex) duplicates(of *schemas.Grant) (found []schemas.Grant) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, g := range x.byOwner[ownerOf(of)] {
		if identical(&g.Grant, of) && !g.expired() {
			found = append(found, g.Grant)
		}
	}
	return found
}

// filter returns the live grants that keep accepts.
func (x *grantIndex) filter(keep func(*schemas.Grant) bool) []schemas.Grant {
	x.mu.RLock()
	defer x.mu.RUnlock()
	found := []schemas.Grant{}
	for _, g := range x.byKey {
		if keep(&g.Grant) && !g.expired() {
			found = append(found, g.Grant)
		}
	}
	return found
}

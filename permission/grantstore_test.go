package permission

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/internal/test/harness/natstest"
	"github.com/toolbus/toolbus/schemas"
)

func open(t *testing.T, srv *server.Server) *Engine {
	t.Helper()
	policy, err := Compile(config.Policy{})
	must(t, err)
	e, err := Open(t.Context(), Options{Store: natstest.Store(t, srv), Log: zerolog.Nop(), Policy: policy})
	must(t, err)
	t.Cleanup(e.Close)
	return e
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func anyone(string) bool { return true }

func grantOn(id, target string) schemas.Grant {
	return schemas.Grant{ID: id, Agent: "coder", Source: "files", Kind: schemas.KindPath, Target: target, Level: read}
}

func listed(t *testing.T, e *Engine, request schemas.GrantsRequest, visible func(string) bool) (ids []string) {
	t.Helper()
	for {
		page, err := e.List(t.Context(), request, visible)
		must(t, err)
		if request.Limit > 0 && len(page.Grants) > request.Limit {
			t.Errorf("a page has %d grants", len(page.Grants))
		}
		for _, g := range page.Grants {
			ids = append(ids, g.ID)
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			return ids
		}
	}
}

func TestAGrantServesOnlyItsOwner(t *testing.T) {
	t.Parallel()
	e := open(t, natstest.Server(t))
	g := grantOn("g", "a")
	g.Principal, g.SessionID = "u1", "s"
	must(t, e.Store(t.Context(), []schemas.Grant{g}))
	for name, change := range map[string]func(*Call){
		"":          func(*Call) {},
		"agent":     func(c *Call) { c.Agent = "other" },
		"principal": func(c *Call) { c.Principal = "" },
		"source":    func(c *Call) { c.Source = "other" },
		"session":   func(c *Call) { c.Session = "other" },
	} {
		call := callFor(reading("a"))
		call.Principal = "u1"
		change(&call)
		if got := e.Decide(call).Effect; (got == allow) != (name == "") {
			t.Errorf("another %s: got %s", name, got)
		}
	}
}

func TestARevocationHoldsOnEveryDaemonAndAgainstARepeatedStore(t *testing.T) {
	t.Parallel()
	srv := natstest.Server(t)
	one, other := open(t, srv), open(t, srv)
	for i := range 20 {
		grants := []schemas.Grant{grantOn(fmt.Sprint("g", i), "a")}
		must(t, one.Store(t.Context(), grants))
		must(t, other.Sync(t.Context()))
		if v := other.Decide(callFor(reading("a"))); !slices.Equal(v.Grants, []string{grants[0].ID}) {
			t.Fatalf("once stored: %+v", v)
		}
		revoked, err := one.Revoke(t.Context(), grants[0].ID, anyone)
		must(t, err)
		must(t, other.Store(t.Context(), grants))
		if v := other.Decide(callFor(reading("a"))); v.Effect != ask || revoked.Target != "a" {
			t.Fatalf("once %+v is revoked: %+v", revoked, v)
		}
	}
}

func TestAnIdenticalGrantIsKeptOnceAndRevokedByEitherID(t *testing.T) {
	t.Parallel()
	srv := natstest.Server(t)
	e := open(t, srv)
	grants := []schemas.Grant{grantOn("first", "a"), grantOn("second", "a"), grantOn("third", "b")}
	must(t, e.Store(t.Context(), grants))
	if ids := listed(t, open(t, srv), schemas.GrantsRequest{}, anyone); !slices.Equal(ids, []string{"first", "third"}) {
		t.Errorf("after a restart: %q", ids)
	}
	_, err := e.Revoke(t.Context(), "second", anyone)
	must(t, err)
	must(t, e.Store(t.Context(), grants))
	if ids := listed(t, e, schemas.GrantsRequest{}, anyone); !slices.Equal(ids, []string{"third"}) {
		t.Errorf("after revoking: %q", ids)
	}
}

func TestListRevokeAndEndKeepToTheirScope(t *testing.T) {
	t.Parallel()
	e := open(t, natstest.Server(t))
	grants := []schemas.Grant{grantOn("z", "a"), grantOn("y", "b"), grantOn("x", "c"), grantOn("w", "d")}
	grants[1].SessionID, grants[2].SessionID, grants[3].SessionID, grants[3].Agent = "s.*", "t", "s.*", "other"
	must(t, e.Store(t.Context(), grants))
	coder := func(agent string) bool { return agent == "coder" }
	for want, got := range map[string][]string{
		"[z y x w]": listed(t, e, schemas.GrantsRequest{Limit: 3}, anyone),
		"[z y x]":   listed(t, e, schemas.GrantsRequest{Limit: 1}, coder),
		"[w]":       listed(t, e, schemas.GrantsRequest{Agent: "other"}, anyone),
		"[y w]":     listed(t, e, schemas.GrantsRequest{SessionID: "s.*"}, anyone),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	for _, bad := range []schemas.GrantsRequest{{Cursor: "page 2"}, {Limit: -1}} {
		if _, err := e.List(t.Context(), bad, anyone); codeOf(err) != schemas.CodeInvalidRequest {
			t.Errorf("%+v: %v", bad, err)
		}
	}
	if count, err := e.EndSession(t.Context(), "coder", "s.*"); count != 1 || err != nil {
		t.Errorf("ended %d: %v", count, err)
	}
	for _, id := range []string{"w", "y", "unknown", "", ">"} {
		if _, err := e.Revoke(t.Context(), id, coder); codeOf(err) != schemas.CodeNotFound {
			t.Errorf("revoking %q: %v", id, err)
		}
	}
	if ids := listed(t, e, schemas.GrantsRequest{}, anyone); !slices.Equal(ids, []string{"z", "x", "w"}) {
		t.Errorf("left: %q", ids)
	}
}

func TestOneBadGrantStoresNone(t *testing.T) {
	t.Parallel()
	e := open(t, natstest.Server(t))
	for _, bad := range []schemas.Grant{grantOn("", "b"), grantOn("bad", "[")} {
		err := e.Store(t.Context(), []schemas.Grant{grantOn("good", "a"), bad})
		if ids := listed(t, e, schemas.GrantsRequest{}, anyone); codeOf(err) != schemas.CodeInvalidRequest || ids != nil {
			t.Errorf("stored %q: %v", ids, err)
		}
	}
}

func TestAnExpiredGrantAllowsNothingAndIsDropped(t *testing.T) {
	t.Parallel()
	e := open(t, natstest.Server(t))
	grants := []schemas.Grant{grantOn("past", "past"), grantOn("soon", "soon"), grantOn("far", "far")}
	grants[0].ExpiresAt, grants[1].ExpiresAt, grants[2].ExpiresAt = time.Now(), time.Now().Add(time.Hour), time.Now().AddDate(5000, 0, 0)
	must(t, e.Store(t.Context(), grants))
	expect(t, e, reading, map[schemas.Effect][]string{ask: {"past"}, allow: {"soon", "far"}})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if _, _, err := e.bucket.Get(t.Context(), "past"); errors.Is(err, store.ErrNotFound) {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("it is still stored (%v)", err)
		}
	}
	if ids := listed(t, e, schemas.GrantsRequest{}, anyone); !slices.Equal(ids, []string{"soon", "far"}) {
		t.Errorf("left: %q", ids)
	}
}

func TestASessionThatNeverEndsLosesItsGrants(t *testing.T) {
	t.Parallel()
	grants := []schemas.Grant{grantOn("always", "a"), grantOn("session", "b"), grantOn("far", "c")}
	grants[1].SessionID, grants[2].SessionID, grants[2].ExpiresAt = "s", "s", time.Now().AddDate(1, 0, 0)
	for i, want := range []time.Duration{0, sessionTTL, sessionTTL} {
		if got := ttlOf(grants[i]); got != want {
			t.Errorf("%s is kept for %s, want %s", grants[i].ID, got, want)
		}
	}
}

package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

func storedLost(c *Catalog, source, instance string) func() bool {
	return func() bool { return c.views.current().byID[source].instance(instance).Lost }
}

func versioned(field string) schemas.Source {
	source := sourceOf("billing", "refund", "invoice")
	source.Tools[0].InputSchema = json.RawMessage(`{"required":["` + field + `"]}`)
	return source
}

func TestSilentWorkerIsLostAndMayComeBack(t *testing.T) {
	s, c := alone(t, Options{Silence: shortSilence})
	s.announce("w", "i", sourceOf("pantry", "a"))
	await(t, c, "the instance is lost", storedLost(c, "pantry", "i"))
	equal(t, c.Alive("w", "i"), false)
	refused(t, resolveError(t, c, "a"), schemas.CodeUnavailable, `{"reason":"no_workers"}`)
	equal(t, listed(t, c), "")
	equal(t, c.Sources()[0].State, schemas.SourceNoWorkers)

	s.keepAlive("w", "i")
	refused(t, s.heartbeat("w", "i"), schemas.CodeNotFound, "announce")
	s.announce("w", "i", sourceOf("pantry", "a"))
	equal(t, instancesOf(c, resolve(t, c, "a")), "i")
}

func TestRollingDeploySendsCallsOnlyToInstancesWithTheSameTool(t *testing.T) {
	s, c := alone(t, Options{})
	s.announce("w", "old", versioned("cents"))
	before := resolve(t, c, "refund")
	s.announce("w", "new", versioned("amount"))
	s.announceParts("old", versioned("cents"), 1)
	after := resolve(t, c, "refund")
	equal(t, instancesOf(c, before), "old")
	equal(t, instancesOf(c, after), "new")
	equal(t, instancesOf(c, resolve(t, c, "invoice")), "new old")

	// Rolled back: the old definition returns, and a repeat does not end the draining.
	s.withdraw("w", "new")
	s.announceParts("new", versioned("amount"), 1)
	equal(t, resolve(t, c, "refund").Fingerprint, before.Fingerprint)
	equal(t, instancesOf(c, after), "")
	equal(t, c.Alive("w", "new"), true)
	equal(t, c.Sources()[0].Instances[1].Draining, true)
}

func TestInstanceThatComesBackUnchangedIsNotTheNewest(t *testing.T) {
	s, c := alone(t, Options{Silence: shortSilence})
	s.keepAlive("w", "new")
	s.announce("w", "old", versioned("cents"))
	s.announce("w", "new", versioned("amount"))
	await(t, c, "the old instance is lost", storedLost(c, "billing", "old"))
	s.announce("w", "old", versioned("cents"))
	equal(t, instancesOf(c, resolve(t, c, "refund")), "new")
}

func TestUnreachableInstanceIsLeftOutUntilHeard(t *testing.T) {
	s, c := alone(t, Options{})
	s.announce("w", "i1", sourceOf("pantry", "a"))
	s.announce("w", "i2", sourceOf("pantry", "a"))
	c.Unreachable("w", "i1")
	equal(t, instancesOf(c, resolve(t, c, "a")), "i2")
	equal(t, c.Alive("w", "i1"), true)
	must(t, s.heartbeat("w", "i1"))
	equal(t, instancesOf(c, resolve(t, c, "a")), "i1 i2")
}

func TestRestartKeepsTheCatalogAndGivesWorkersTime(t *testing.T) {
	file := config.File{MCPServers: []config.MCPServer{{Name: "git"}, {Name: "dropped"}}}
	s, c := alone(t, Options{Config: file})
	s.announce("w", "i", sourceOf("pantry", "a"))
	for _, id := range []string{"workspace", "git", "dropped"} {
		s.announce(bus.OwnWorker, id, sourceOf(id, id+"_tool"))
	}
	c.Close()

	file.MCPServers = file.MCPServers[:1]
	c = s.open(Options{SoleDaemon: true, Config: file})
	equal(t, instancesOf(c, resolve(t, c, "a")), "")
	equal(t, c.Alive("w", "i") && c.Alive("w", "unheard"), true)
	must(t, s.heartbeat("w", "i"))
	equal(t, instancesOf(c, resolve(t, c, "a")), "i")
	equal(t, c.Alive(bus.OwnWorker, "git"), false)
	equal(t, instancesOf(c, resolve(t, c, "git_tool")), "")
	refused(t, resolveError(t, c, "dropped_tool"), schemas.CodeNotFound, "still connecting: workspace, git")
	equal(t, listed(t, c), "a")
	c.Close()

	c = s.open(Options{SoleDaemon: true, Config: file, Silence: shortSilence})
	await(t, c, "the workspace is gone", func() bool { return c.views.current().byID["workspace"] == nil })
	refused(t, resolveError(t, c, "git_tool"), schemas.CodeUnavailable, "no_workers")
}

func TestReconnectStartsANewGracePeriod(t *testing.T) {
	_, c := alone(t, Options{Silence: shortSilence})
	await(t, c, "the first period ends", func() bool { return !c.Alive("w", "unheard") })
	must(t, c.listener.conn.ForceReconnect())
	await(t, c, "a new one starts", func() bool { return c.Alive("w", "unheard") })
}

func TestLivenessWaitsAFullSilenceAfterAPauseOrOutage(t *testing.T) {
	t.Parallel()
	start, key := time.Now(), instanceKey{"w", "i"}
	for name, test := range map[string]struct{ pausedUntil, cutOffUntil, lostAt int }{
		"listening": {lostAt: 7}, "paused": {pausedUntil: 20, lostAt: 26}, "cut off": {cutOffUntil: 20, lostAt: 26},
	} {
		l := newLiveness(6*time.Second, start)
		l.markSeen(key, start.Add(time.Second))
		for second := max(1, test.pausedUntil); second <= test.lostAt; second++ {
			now := start.Add(time.Duration(second) * time.Second)
			if resumed := l.justResumed(now); resumed != (second == test.pausedUntil) {
				t.Fatalf("%s: resumed is %v at %d s", name, resumed, second)
			}
			l.dropSilent(now, second > test.cutOffUntil)
			if _, present := l.lastSeen(key); present != (second < test.lostAt) {
				t.Fatalf("%s: present is %v at %d s", name, present, second)
			}
		}
	}
}

func TestDaemonsAgreeAfterEachAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	daemons := []*Catalog{s.open(Options{}), s.open(Options{}), s.open(Options{})}
	for i := range 12 {
		// Going back and forth is what a slow daemon could undo.
		source := sourceOf("pantry", "a", fmt.Sprint("b", i%2))
		s.announce("w", "i", source)
		s.announce("w", "i", source)
		for _, c := range daemons {
			equal(t, listed(t, c), fmt.Sprint("a b", i%2))
		}
	}
	s.announce("w", "j", sourceOf("cellar", "c"))
	late := s.open(Options{})
	for _, c := range daemons {
		resolve(t, c, "c")
		equal(t, digestOf(list(t, c, anyAgent, schemas.ToolsRequest{})), digestOf(list(t, late, anyAgent, schemas.ToolsRequest{})))
	}
}

func TestSlowDaemonDoesNotUndoALaterAnnouncement(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.open(Options{})
	deliver := func(reply string, source schemas.Source) {
		data, err := wire.Marshal(schemas.Announcement{Instance: "i", Source: source})
		must(t, err)
		worker, _ := lookup("w")
		_, err = c.listener.registrar.register(t.Context(), request{worker: worker, key: instanceKey{"w", "i"}, data: data, reply: reply}, &announceState{})
		must(t, err)
	}
	deliver("first", sourceOf("pantry", "a"))
	deliver("second", sourceOf("pantry", "b"))
	deliver("first", sourceOf("pantry", "a"))
	equal(t, listed(t, c), "b")
	deliver("third", sourceOf("pantry", "a"))
	equal(t, listed(t, c), "a")
}

func TestUnusedPiecesGoAndMissingOnesAreWrittenAgain(t *testing.T) {
	s, c := alone(t, Options{})
	s.announce("w", "i", sourceOf("pantry", "a"))
	s.announce("w", "i", sourceOf("pantry", "b"))
	pieces := func(age time.Duration) int {
		c.storage.mu.Lock()
		for _, p := range c.storage.pieces {
			p.lastUsed = time.Now().Add(-age)
		}
		c.storage.mu.Unlock()
		must(t, c.storage.deleteUnusedPieces(t.Context(), c.cleaner.pieceRetention))
		must(t, c.storage.mirror.Sync(t.Context()))
		c.storage.mu.Lock()
		defer c.storage.mu.Unlock()
		return len(c.storage.pieces)
	}
	equal(t, pieces(c.listener.timeout), 4)
	equal(t, pieces(3*c.listener.timeout), 2)

	must(t, c.storage.bucket.Delete(t.Context(), piecePrefix+c.views.current().byID["pantry"].current.Chunks[0]))
	c.Close()
	c = s.open(Options{SoleDaemon: true})
	refused(t, s.heartbeat("w", "i"), schemas.CodeNotFound, "announce")
	s.announce("w", "i", sourceOf("pantry", "b"))
	equal(t, listed(t, c), "b")
}

func TestSourceThatIsDownKeepsItsToolsAsUnavailable(t *testing.T) {
	s, c := alone(t, Options{})
	down := sourceOf("git")
	down.Pending = true
	s.announce("w", "i", down)
	listing := list(t, c, anyAgent, schemas.ToolsRequest{})
	equal(t, fmt.Sprint(listing.PendingSources, listing.Exact), "[git] false")
	equal(t, list(t, c, agentOf("other"), schemas.ToolsRequest{}).Exact, true)

	s.announce("w", "i", sourceOf("git", "log"))
	s.announce("w", "starting", down)
	tool := resolve(t, c, "log")
	equal(t, instancesOf(c, tool), "i")
	s.withdraw("w", "starting")

	down.Pending, down.Failure = false, "exit status 1"
	s.announce("w", "i", down)
	refused(t, resolveError(t, c, "log"), schemas.CodeUnavailable, `exit status 1{"reason":"temporarily_unavailable"}`)
	equal(t, instancesOf(c, tool), "")
	equal(t, c.Sources()[0].State, schemas.SourceFailed)
	equal(t, list(t, c, anyAgent, schemas.ToolsRequest{}).Notices[0].Message, "Source git is down: exit status 1")
}

func TestNoticesComeOnceThroughAnyDaemon(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	daemons := []*Catalog{s.open(Options{}), s.open(Options{})}
	cursor := ""
	expect := func(want ...string) {
		t.Helper()
		var next string
		for _, c := range daemons {
			notices, _, after, err := c.Notices(t.Context(), agentOf("git"), cursor)
			must(t, err)
			var got []string
			for _, notice := range notices {
				got = append(got, notice.Message)
			}
			equal(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
			next = after
		}
		cursor = next
	}
	source := sourceOf("git", "log", "diff")
	source.Notices = []string{"blame was left out"}
	expect()
	s.announce("w", "i", source)
	s.announce("w", "j", sourceOf("secret", "hidden"))
	expect("Source git is ready, with log, diff", "blame was left out")
	expect()
	cursor = ""
	expect("blame was left out")
	source.Tools[0].Name, source.Tools[1].Description = "show", "Changed."
	s.announce("w", "i", source)
	source.Failure = "exit status 1"
	s.announce("w", "i", source)
	expect("Source git added show; changed diff; removed log", "Source git is down: exit status 1")
	s.withdraw("w", "i")
	must(t, daemons[0].Forget(t.Context(), "git"))
	expect("Source git has no workers, so its tools cannot be called", "Source git was removed")
	_, _, _, err := daemons[0].Notices(t.Context(), anyAgent, "x")
	refused(t, err, schemas.CodeInvalidRequest, "cursor")
}

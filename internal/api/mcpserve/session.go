package mcpserve

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nuid"
)

const (
	// sessionlessIdle ends the session that an agent's clients share when they have no MCP session, and its grants.
	sessionlessIdle = time.Hour
	// sessionIdle ends the session of a client that could have ended it, but has only stopped using it.
	sessionIdle = 24 * time.Hour
	// maxUncollected bounds the calls that a repeat can join. The handles of older ones still work.
	maxUncollected = 1024
	// retryWindow is how long after a client gave up on a call the same call counts as its retry.
	retryWindow = time.Minute

	sessionPrefix = "mcp-"
)

// handle names a call's batch. It holds no state, so it works after a restart, and from any session of its agent.
type handle struct{ session, batch string }

func (h handle) String() string { return h.session + "." + h.batch }

func parseHandle(text string) (handle, bool) {
	session, batch, _ := strings.Cut(strings.TrimSpace(text), ".")
	return handle{session, batch}, strings.HasPrefix(session, sessionPrefix) && batch != ""
}

// pendingCall is what is known of a call whose result its client has yet to get.
type pendingCall struct {
	handle
	// key is the same for a repeat of the call.
	key callKey
	// stored says that a daemon has acknowledged the batch.
	stored bool
	jobID  string
	// abandoned is when the client gave up on it, so that it was cancelled.
	abandoned time.Time
}

// sessions gives each MCP session a toolbus session, from its first call, and holds their uncollected calls.
type sessions struct {
	sessionlessIdle time.Duration
	expire          func(id string)

	mu          sync.Mutex
	byClient    map[string]*session
	uncollected []pendingCall
}

type session struct {
	id    string
	calls int
	idle  *time.Timer
}

func newSessions(sessionlessIdle time.Duration, expire func(id string)) *sessions {
	return &sessions{sessionlessIdle: sessionlessIdle, expire: expire, byClient: map[string]*session{}}
}

// enter returns the toolbus session of an MCP session id, which may be empty. It is not idle until leave is called.
func (s *sessions) enter(client string) (id string, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entered := s.byClient[client]
	if entered == nil {
		entered = &session{id: sessionPrefix + nuid.Next()}
		s.byClient[client] = entered
	}
	entered.calls++
	entered.stopIdleTimer()
	return entered.id, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if entered.calls--; entered.calls == 0 && s.byClient[client] == entered {
			s.startIdleTimer(client, entered)
		}
	}
}

func (s *sessions) startIdleTimer(client string, idle *session) {
	limit := sessionIdle
	if client == "" {
		limit = s.sessionlessIdle
	}
	var timer *time.Timer
	timer = time.AfterFunc(limit, func() {
		s.mu.Lock()
		expired := idle.idle == timer
		if expired {
			s.drop(client)
		}
		s.mu.Unlock()
		if expired {
			s.expire(idle.id)
		}
	})
	idle.idle = timer
}

func (s *session) stopIdleTimer() {
	if s.idle != nil {
		s.idle.Stop()
		s.idle = nil
	}
}

// idOf is empty for a client that has made no call.
func (s *sessions) idOf(client string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.byClient[client]; found != nil {
		return found.id
	}
	return ""
}

// remove forgets a client's session, and returns it, if there is one, for the caller to end.
func (s *sessions) remove(client string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byClient[client] == nil {
		return nil
	}
	return []string{s.drop(client)}
}

// removeAll forgets every session, and returns their ids. A session is unfinished if its client has yet to get some
// result.
func (s *sessions) removeAll() (finished, unfinished []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for client, session := range s.byClient {
		owed := func(t pendingCall) bool { return t.session == session.id && t.abandoned.IsZero() }
		if session.calls > 0 || slices.ContainsFunc(s.uncollected, owed) {
			unfinished = append(unfinished, s.drop(client))
		} else {
			finished = append(finished, s.drop(client))
		}
	}
	return finished, unfinished
}

func (s *sessions) drop(client string) (id string) {
	dropped := s.byClient[client]
	dropped.stopIdleTimer()
	delete(s.byClient, client)
	s.uncollected = slices.DeleteFunc(s.uncollected, func(t pendingCall) bool { return t.session == dropped.id })
	return dropped.id
}

// find returns the oldest uncollected call that matches.
func (s *sessions) find(match func(pendingCall) bool) (pendingCall, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uncollected = slices.DeleteFunc(s.uncollected, func(t pendingCall) bool {
		return !t.abandoned.IsZero() && time.Since(t.abandoned) > retryWindow
	})
	if i := slices.IndexFunc(s.uncollected, match); i >= 0 {
		return s.uncollected[i], true
	}
	return pendingCall{}, false
}

// keep records an unfinished call, so that a repeat of it joins it instead of running again.
func (s *sessions) keep(kept pendingCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.uncollected, func(t pendingCall) bool { return t.handle == kept.handle }); i >= 0 {
		s.uncollected[i] = kept
		return
	}
	s.uncollected = append(s.uncollected[max(0, len(s.uncollected)+1-maxUncollected):], kept)
}

// collect forgets a call whose outcome has been delivered, so that an equal call runs again.
func (s *sessions) collect(h handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uncollected = slices.DeleteFunc(s.uncollected, func(t pendingCall) bool { return t.handle == h })
}

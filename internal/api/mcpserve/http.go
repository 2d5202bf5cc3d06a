package mcpserve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/schemas"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	protocolHeader = "Mcp-Protocol-Version"
	// carrierHeader is set on the way in. The SDK hands a call its request's headers, but not its context.
	carrierHeader = "Toolbus-Carrier"
	// maxSessions bounds one agent's MCP sessions, since many clients never end theirs.
	maxSessions = 1024
)

var errStopping = errors.New("the daemon is stopping")

// Caller returns who sent a request, and a connection as that identity which lasts while its token holds.
type Caller func(*http.Request) (*nats.Conn, schemas.Identity)

// Handler serves streamable HTTP. It must stand behind authentication, and checks of Host and Origin.
type Handler struct {
	caller   Caller
	maxBytes int64
	options  Options
	life     context.Context
	stop     context.CancelFunc
	busy     sync.WaitGroup

	mu    sync.Mutex
	sites map[*nats.Conn]*site
}

// site is an endpoint's HTTP side. The SDK serves clients with sessions, or those without, but not both.
type site struct {
	*endpoint
	stateful, stateless http.Handler
}

// NewHandler makes a handler that takes requests of up to maxBytes. The caller must call Close.
func NewHandler(caller Caller, maxBytes int64, options Options) *Handler {
	h := &Handler{caller: caller, maxBytes: maxBytes, options: options, sites: map[*nats.Conn]*site{}}
	h.life, h.stop = context.WithCancel(context.Background())
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	nc, _ := h.caller(r)
	s, err := h.admit(nc)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer h.busy.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen" {
		defer context.AfterFunc(s.life, cancel)() // these never end by themselves
	}
	r = r.Clone(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, h.maxBytes)
	carrier := nuid.Next()
	r.Header.Set(carrierHeader, carrier)
	s.carriers.Store(carrier, ctx)
	defer s.carriers.Delete(carrier)
	s.serve(w, r)
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(protocolHeader) >= modernProtocol {
		s.stateless.ServeHTTP(w, r)
		return
	}
	if client := r.Header.Get(sessionHeader); client != "" {
		if r.Method == http.MethodDelete {
			// First, since the SDK waits for the calls that this cancels.
			s.endSessions(context.WithoutCancel(r.Context()), s.sessions.remove(client))
		}
		s.stateful.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, fmt.Sprintf("request body exceeds %d bytes", tooLarge.Limit), http.StatusRequestEntityTooLarge)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct{ Method string }
	if wire.Unmarshal(body, &message) == nil && message.Method == "initialize" {
		s.makeRoom()
		s.stateful.ServeHTTP(w, r)
	} else {
		s.stateless.ServeHTTP(w, r)
	}
}

// makeRoom closes the oldest session that has made no call or, failing that, the oldest.
func (s *site) makeRoom() {
	open := slices.DeleteFunc(slices.Collect(s.server.Sessions()), func(session *mcp.ServerSession) bool { return session.ID() == "" })
	if len(open) < maxSessions {
		return
	}
	oldest := open[max(0, slices.IndexFunc(open, func(session *mcp.ServerSession) bool { return s.sessions.idOf(session.ID()) == "" }))]
	s.endSessions(s.life, s.sessions.remove(oldest.ID()))
	_ = oldest.Close()
}

// untilDropped ends a call's context with its HTTP request too. No stream is resumed here, so that answer is lost.
func (e *endpoint) untilDropped(ctx context.Context, extra *mcp.RequestExtra) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	if extra == nil {
		return ctx, cancel
	}
	carrier, open := e.carriers.Load(extra.Header.Get(carrierHeader))
	if !open {
		cancel()
		return ctx, cancel
	}
	unlink := context.AfterFunc(carrier.(context.Context), cancel)
	return ctx, func() {
		unlink()
		cancel()
	}
}

// admit counts a request in, and finds or makes the site of its connection.
func (h *Handler) admit(nc *nats.Conn) (*site, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return nil, errStopping
	}
	s := h.sites[nc]
	if s == nil {
		e, err := newEndpoint(h.life, nc, h.options, sessionlessIdle)
		if err != nil {
			return nil, err
		}
		h.retireClosed(e)
		s = newSite(e)
		h.sites[nc] = s
	}
	h.busy.Add(1)
	return s, nil
}

func newSite(e *endpoint) *site {
	transport := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return e.server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, SessionTimeout: sessionIdle,
			// Both are seen to further out, where the daemon's public names and its limit are known.
			DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
		})
	}
	return &site{endpoint: e, stateful: transport(false), stateless: transport(true)}
}

// retireClosed drops the sites of tokens that no longer hold. The heir ends the sessions of those that were its own.
func (h *Handler) retireClosed(heir *endpoint) {
	for nc, s := range h.sites {
		if !nc.IsClosed() {
			continue
		}
		delete(h.sites, nc)
		h.busy.Go(func() {
			s.close()
			if left := slices.Concat(s.sessions.removeAll()); s.agent.Name() == heir.agent.Name() {
				heir.endSessions(h.life, left)
			}
		})
	}
}

// Close answers each held call with its handle, and cancels none. It ends the sessions that owe no result, if a daemon
// answers before the context ends.
func (h *Handler) Close(ctx context.Context) {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		h.busy.Wait()
	}()
	select {
	case <-answered:
	case <-ctx.Done():
	}
	var closing sync.WaitGroup
	for _, s := range h.sites {
		closing.Go(func() {
			finished, _ := s.sessions.removeAll()
			s.endSessions(ctx, finished)
		})
		go s.close() // a client that has stopped reading holds this until its connection is closed
	}
	closing.Wait()
}

package mount

import (
	"context"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/toolbus/toolbus/internal/wire/retry"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// offerAgainAfter is the pause after a daemon refuses the source, as when its id belongs to another worker.
	offerAgainAfter = 10 * time.Second
	farewellTimeout = 2 * time.Second
	// handoverWait lets an idle server free its ports and locks before its replacement starts.
	handoverWait = 3 * time.Second
)

// mount is one source. It stays the same worker instance while the server behind it is restarted or reconfigured.
type mount struct {
	id     string
	source *worker.Source
	log    zerolog.Logger
	// running ends when calls are to stop.
	running context.Context
	// turn is held by the one call that is not read-only, on a server that takes those one at a time.
	turn    chan struct{}
	removed chan struct{}
	// supervisors counts the current one, and earlier ones whose servers still drain.
	supervisors sync.WaitGroup

	mu           sync.Mutex
	supervisor   *supervisor
	status       status
	refusal      error
	entryNotices []string
	changed      chan struct{} // closed, and replaced, when status changes
}

func newMount(running context.Context, server config.MCPServer, log zerolog.Logger) *mount {
	m := &mount{
		id: server.SourceID(), source: worker.NewSource(server.SourceID(), "", ""), running: running,
		log:  log.With().Str("mcp_server", server.Name).Logger(),
		turn: make(chan struct{}, 1), removed: make(chan struct{}), changed: make(chan struct{}),
	}
	m.configure(server)
	return m
}

// configure starts the server anew, if its entry has changed. Meanwhile those of its tools that the new entry does not
// withhold stay listed, and calls to them wait.
func (m *mount) configure(server config.MCPServer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// An entry that only moved, or changed in what is ignored, is still the same server.
	m.entryNotices, server.Notices, server.At = server.Notices, nil, config.Position{}
	if m.supervisor != nil && reflect.DeepEqual(m.supervisor.server, server) {
		if !slices.Equal(m.status.entryNotices, m.entryNotices) {
			m.setStatus(m.status)
		}
		return
	}
	previous, next := m.supervisor, newSupervisor(m, server)
	m.supervisor = next
	m.setStatus(status{offer: m.status.offer.under(server)})
	m.supervisors.Go(func() {
		defer close(next.done)
		if previous != nil {
			previous.stop()
			select {
			case <-previous.done:
			case <-time.After(handoverWait):
			}
		}
		next.run()
	})
}

// remove takes the tools out of the catalog, where a source that merely went away would keep them.
func (m *mount) remove() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.supervisor.stop()
	m.setStatus(status{failure: "it is no longer in the config, or is disabled"})
	close(m.removed)
}

// serve offers the source until it is removed or the context ends, and returns once the server has ended too.
func (m *mount) serve(ctx context.Context, nc *nats.Conn, shared []worker.Option) {
	ctx, withdraw := context.WithCancel(ctx)
	var farewell sync.WaitGroup
	farewell.Go(func() {
		defer withdraw()
		select {
		case <-ctx.Done():
		case <-m.removed:
			brief, cancel := context.WithTimeout(ctx, farewellTimeout)
			defer cancel()
			_ = m.source.Announced(brief)
		}
	})
	// The drain has no limit of its own: calls have their timeouts, and Close ends them through m.running.
	options := append([]worker.Option{
		worker.DrainTimeout(math.MaxInt64 / 2), worker.OnAnnounce(m.judged),
		worker.Logger(slog.New(zerolog.NewSlogHandler(m.log))),
	}, shared...)
	connected := func(error) bool { return !nc.IsClosed() }
	_ = retry.Policy{First: offerAgainAfter, If: connected}.Do(ctx, func() error {
		err := worker.Serve(ctx, nc, m.source, options...)
		if err != nil {
			m.log.Error().Err(err).Msg("cannot offer the MCP server's tools")
		}
		return err
	})
	withdraw()
	farewell.Wait()
	m.mu.Lock()
	m.supervisor.stop()
	m.mu.Unlock()
	m.supervisors.Wait()
}

func (m *mount) judged(_ []string, refusal error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusal = refusal
	// Otherwise the catalog would go on showing what it last accepted, such as that the server is connecting.
	if len(m.status.tools()) > 0 && (bus.Refused(refusal, schemas.CodeTooLarge) || bus.Refused(refusal, schemas.CodeInvalidRequest)) {
		m.setStatus(status{failure: "the daemon refused its tools: " + refusal.Error()})
	}
}

// publish is how a supervisor reports. One that has been stopped or replaced no longer speaks for the source.
func (m *mount) publish(from *supervisor, next status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if from == m.supervisor && from.ctx.Err() == nil {
		if next.offer == nil {
			next.offer = m.status.offer
		}
		m.setStatus(next)
	}
}

// setStatus needs the lock.
func (m *mount) setStatus(next status) {
	next.entryNotices = m.entryNotices
	logged := m.status.standingNotices()
	for _, notice := range next.standingNotices() {
		if !slices.Contains(logged, notice) {
			m.log.Warn().Msg(notice)
		}
	}
	m.status = next
	staged := worker.NewSource(m.id, "", "")
	staged.Configure(func(settings *worker.Settings) { *settings = next.settings(m.supervisor.server) })
	for _, tool := range next.tools() {
		definition := tool.Tool
		if next.failure != "" {
			definition.Unavailable = schemas.UnavailableTemporarily
		}
		worker.AddRaw(staged, definition, func(ctx context.Context, call *worker.Call) (schemas.Answer, error) {
			return m.call(ctx, tool, call)
		})
	}
	m.source.Replace(staged)
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *mount) settled(ctx context.Context) error {
	for {
		m.mu.Lock()
		state, changed := m.status.state(), m.changed
		m.mu.Unlock()
		if state != schemas.SourcePending {
			_ = m.source.Announced(ctx) // a refusal is in the report
			return ctx.Err()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *mount) report() Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	report := m.status.report(m.supervisor.server)
	if m.refusal != nil {
		report.State, report.Failure = schemas.SourceFailed, "the daemon refused it: "+m.refusal.Error()
	}
	return report
}

package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

const heartbeatEvery = 2 * time.Second

// keepAnnounced announces the source, and again whenever it changes or the daemon may have forgotten it, until the
// context ends. Only a refusal of the first announcement is an error.
func (in *instance) keepAnnounced(ctx context.Context) error {
	var waitingFor string
	for {
		newest := in.source.current.Load()
		offered := newest
		if in.refused.Load() == newest {
			offered = in.accepted.Load()
		}
		warnings, err := in.announce(ctx, offered)
		var again <-chan time.Time
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // the end of the context is how Serve is asked to stop
		case err == nil:
			in.accepted.Store(offered)
			waitingFor = ""
			in.report(offered, warnings, nil)
		case bus.Refused(err, schemas.CodeConflict) || in.accepted.Load() == offered:
			// A conflict is temporary: an instance at another location has yet to go, or the daemon missed a part.
			if waitingFor != err.Error() {
				waitingFor = err.Error()
				in.log.Warn("the source is not accepted yet: trying again", "error", err)
			}
			again = time.After(heartbeatEvery / 2)
		case in.accepted.Load() == nil:
			in.report(offered, nil, err)
			return fmt.Errorf("announce %s: %w", in.source.id, err)
		default:
			in.refused.Store(offered)
			in.log.Error("a change to the source was refused: the earlier definition stays", "error", err)
			in.report(offered, nil, err)
		}
		select {
		case <-newest.outdated:
		case <-in.reannounce:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func (in *instance) report(offered *revision, warnings []string, err error) {
	if offered.number < in.reported {
		// The instance has fallen back to an earlier revision. That success must not hide the refusal of the newest.
		return
	}
	if offered.number > in.reported {
		for _, warning := range warnings {
			in.log.Warn("the source was accepted with a warning", "warning", warning)
		}
	}
	in.reported = offered.number
	if in.onAnnounce != nil {
		in.onAnnounce(warnings, err)
	}
	in.source.setVerdict(verdict{revision: offered.number, err: err})
}

func (in *instance) announce(ctx context.Context, offered *revision) ([]string, error) {
	whole := schemas.Announcement{
		Instance: in.id, MaxConcurrency: in.maxConcurrency, Resumable: true, Location: offered.settings.Location,
		Source: offered.definition(in.source.id),
	}
	if source := &whole.Source; len(source.Tools) == 0 && !source.Pending && source.Failure == "" && in.accepted.Load() != nil {
		// The daemon refuses a source with no tools and no failure, and would go on listing the tools that were removed.
		source.Failure = "it has no tools now"
	}
	parts, err := split(whole, min(in.budget(), partSize))
	if err != nil {
		return nil, err
	}
	var warnings []string
	for _, part := range parts {
		accepted, err := bus.Announce.Retry(ctx, in.link, part, 0)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, accepted.Warnings...)
	}
	return warnings, nil
}

// partSize is well within the daemon's limit on a request, which may be less than the server's on a message.
const partSize = 2 << 20

// split spreads an announcement's tools over parts that each fit in the budget, if the whole does not.
func split(whole schemas.Announcement, budget int) ([]schemas.Announcement, error) {
	tools := whole.Source.Tools
	empty := whole
	empty.Source.Tools, empty.Part = nil, &schemas.Part{Series: nuid.Next(), Index: len(tools), Count: len(tools)}
	frame, err := wire.Marshal(empty)
	if err != nil {
		return nil, schemas.Errorf(schemas.CodeInvalidRequest, "source.metadata is not JSON: %v", err)
	}
	starts, size := []int{0}, len(frame)
	for i, tool := range tools {
		encoded, err := wire.Marshal(tool)
		if err != nil {
			return nil, schemas.Errorf(schemas.CodeInvalidRequest, "tool %q has a schema or metadata that is not JSON: %v", tool.Name, err)
		}
		if size += len(encoded) + 1; size > budget && i > 0 {
			starts, size = append(starts, i), len(frame)+len(encoded)+1
		}
	}
	if len(starts) == 1 {
		return []schemas.Announcement{whole}, nil
	}
	parts := make([]schemas.Announcement, len(starts))
	starts = append(starts, len(tools))
	for i := range parts {
		parts[i] = whole
		parts[i].Source.Tools = tools[starts[i]:starts[i+1]]
		parts[i].Part = &schemas.Part{Series: empty.Part.Series, Index: i, Count: len(parts)}
	}
	return parts, nil
}

// keepAlive sends heartbeats until the context ends, or the connection closes, which is its only error. It runs apart
// from keepAnnounced so that a slow announcement does not make the instance look dead.
func (in *instance) keepAlive(ctx context.Context) error {
	nc := in.link.Conn
	changes := nc.StatusChanged(nats.CONNECTED, nats.CLOSED)
	defer nc.RemoveStatusListener(changes)
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for !nc.IsClosed() {
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
			in.announceAgain()
		case now := <-ticker.C:
			in.ledger.sweep(now)
			in.heartbeat(ctx)
		}
	}
	if cause := nc.LastError(); cause != nil {
		return fmt.Errorf("%w: %w", nats.ErrConnectionClosed, cause)
	}
	return nats.ErrConnectionClosed
}

func (in *instance) heartbeat(ctx context.Context) {
	if in.accepted.Load() == nil || !in.link.Conn.IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, heartbeatEvery)
	defer cancel()
	_, err := bus.Heartbeat.Call(ctx, in.link.Conn, in.link.Name, schemas.Heartbeat{Instance: in.id})
	if bus.Refused(err, schemas.CodeNotFound) {
		in.announceAgain()
	}
}

func (in *instance) announceAgain() {
	select {
	case in.reannounce <- struct{}{}:
	default:
	}
}

// callable finds the tool behind a call. If the daemon refused the newest revision, it allows calls under the last one
// that it accepted, so they run that revision's handler.
func (in *instance) callable(name string) *binding {
	newest := in.source.current.Load()
	tool := newest.callable(name)
	if tool != nil && in.refused.Load() == newest {
		return in.accepted.Load().callable(name)
	}
	return tool
}

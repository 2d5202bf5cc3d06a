package mcpserve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nuid"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// answerGrace is how long the daemon has to answer the last poll of a wait.
const answerGrace = 2 * time.Second

var errLost = errors.New("toolbus has no record of this call: it is too old, or was never accepted. " +
	"If it matters whether it ran, check before you call again")

// call is one tools/call request, which runs as a batch of one or waits for an earlier one.
type call struct {
	*endpoint
	request *mcp.CallToolRequest
	until   time.Time
}

func (e *endpoint) callTool(ctx context.Context, request *mcp.CallToolRequest) (mcp.Result, error) {
	ctx, cancel := e.withRequestContext(ctx, request.Extra)
	defer cancel()
	if traceparent, ok := request.Params.Meta["traceparent"].(string); ok {
		ctx = agent.WithTraceparent(ctx, traceparent)
	}
	session, leave := e.sessions.enter(request.Session.ID())
	defer leave()
	c := call{endpoint: e, request: request, until: time.Now().Add(e.options.Wait)}
	result := c.answer(ctx, session)
	if result == nil {
		return nil, context.Canceled
	}
	return result.forProtocol(request.ProtocolVersion()), nil
}

// answer runs or joins the call, and returns its result. It returns nil if the client has given up.
func (c call) answer(ctx context.Context, session string) *callResult {
	t, err := c.findOrCreate(session)
	if err != nil {
		return refusal(err)
	}
	batch, err := c.follow(ctx, &t)
	// This request repeats a call that was cancelled before it had any effect, so it runs as a new call.
	if ctx.Err() == nil && !t.abandoned.IsZero() && c.request.Params.Name != awaitName && hadNoEffect(batch) {
		c.sessions.collect(t.handle)
		return c.answer(ctx, session)
	}
	_, refused := errors.AsType[*schemas.Error](err)
	switch {
	case ctx.Err() != nil && c.life.Err() == nil:
		c.abandon(ctx, t)
		return nil
	case batch.State == schemas.StateCompleted && len(batch.Results) == 1:
		c.sessions.collect(t.handle)
		return c.finished(ctx, t.handle, batch.Results[0])
	case refused && !bus.Transient(err):
		c.sessions.collect(t.handle)
		if bus.Refused(err, schemas.CodeNotFound) {
			err = errLost
		}
		return refusal(err)
	default:
		t.abandoned = time.Time{}
		c.sessions.keep(t)
		return c.unfinished(t, batch, err)
	}
}

// findOrCreate finds the call that this request waits for or repeats, or else creates a new one. It does not join a
// call whose request is still open, because two equal calls that are sent together are meant as two calls.
func (c call) findOrCreate(session string) (pendingCall, error) {
	params := c.request.Params
	if params.Name == awaitName {
		var in struct {
			Handle string `json:"handle"`
		}
		_ = wire.Unmarshal(params.Arguments, &in)
		h, ok := parseHandle(in.Handle)
		if !ok {
			return pendingCall{}, errors.New("handle must be the one that an unfinished call gave")
		}
		t, _ := c.sessions.find(func(t pendingCall) bool { return t.handle == h })
		t.handle, t.stored = h, true
		return t, nil
	}
	key := keyOf(params.Name, params.Arguments)
	if t, found := c.sessions.find(func(t pendingCall) bool { return t.key == key && t.session == session }); found {
		return t, nil
	}
	return pendingCall{handle: handle{session, nuid.Next()}, key: key}, nil
}

// follow waits for the call's result for as long as the client may be kept waiting, and returns the batch's latest
// state.
func (c call) follow(ctx context.Context, t *pendingCall) (batch schemas.Batch, err error) {
	ctx, cancel := context.WithDeadline(ctx, c.until.Add(answerGrace))
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	stopProgress := c.relayProgress(ctx, *t)
	defer func() { stopProgress(batch.State == schemas.StateCompleted) }()

	left := func() *int64 { return new(max(0, time.Until(c.until).Milliseconds())) }
	if t.stored {
		batch, err = c.agent.Wait(ctx, schemas.GetRequest{SessionID: t.session, BatchID: t.batch, WaitMS: left()})
	} else {
		batch, err = c.agent.Run(ctx, schemas.RunRequest{
			SessionID: t.session, BatchID: t.batch, WaitMS: left(),
			Calls: []schemas.Call{{Name: c.request.Params.Name, Arguments: c.request.Params.Arguments}},
		})
		t.stored = batch.State != ""
	}
	// Config may make a call a job, which to an MCP client is only a slow call.
	if err == nil && len(batch.Results) == 1 && batch.Results[0].Status == schemas.StatusBackground {
		t.jobID = batch.Results[0].JobID
		return c.agent.Wait(ctx, schemas.GetRequest{SessionID: t.session, JobID: t.jobID, WaitMS: left()})
	}
	return batch, err
}

// abandon cancels a call whose client has given up. It may have run all the same, so for a while a repeat joins it.
func (c call) abandon(ctx context.Context, t pendingCall) {
	t.abandoned = time.Now()
	c.sessions.keep(t)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	request := schemas.CancelRequest{SessionID: t.session, BatchID: t.batch}
	if t.jobID != "" {
		request = schemas.CancelRequest{SessionID: t.session, JobID: t.jobID}
	}
	if _, err := c.agent.Cancel(ctx, request); err != nil {
		c.options.Log.Warn().Err(err).Str("agent", c.agent.Name()).Stringer("handle", t.handle).
			Msg("cannot cancel a call that its MCP client gave up")
	}
}

// hadNoEffect reports whether a cancelled call never started, or confirmed that it stopped.
func hadNoEffect(batch schemas.Batch) bool {
	return len(batch.Results) == 1 && (batch.Results[0].Attempts == 0 || batch.Results[0].Status == schemas.StatusCancelled)
}

type callKey [sha256.Size]byte

// keyOf identifies a call by its tool and arguments. Spacing and the order of keys do not matter, and numbers are
// compared digit for digit.
func keyOf(name string, arguments json.RawMessage) callKey {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil || value == nil {
		value = struct{}{}
	}
	canonical, _ := wire.Marshal([]any{name, value})
	return sha256.Sum256(canonical)
}

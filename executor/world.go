package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/pool"
	"github.com/toolbus/toolbus/internal/storage/results"
	"github.com/toolbus/toolbus/permission"
	"github.com/toolbus/toolbus/schemas"
)

const maxPreviewBytes = 256 << 10

// world answers a machine's questions from the daemon's catalog, policy and pool.
type world struct {
	*actor
	// tool is what Available last found, for the Judge or Reserve of the same call that follows it.
	tool    *catalog.Tool
	tickets []*pool.Ticket
	// grantsFresh says that Judge has read grants from the leader during this step.
	grantsFresh bool
}

func (w *world) request() *batch.Request { return w.machine.Request }

// resolve finds a call's tool as the catalog has it now.
func (w *world) resolve(index int) (*catalog.Tool, *schemas.Error) {
	call := &w.request().Calls[index]
	agent, known := w.e.options.Identities.Lookup(w.request().Agent)
	if !known || agent.Generation != w.request().AgentGeneration {
		return nil, batch.Changed("its agent has been removed")
	}
	tool, fault := w.e.options.Catalog.Resolve(w.e.life, agent, call.Name)
	switch {
	case tool == nil:
		return nil, batch.Unavailable(schemas.UnavailableNotCurrentlyCallable, "The tool "+call.Name+" is no longer offered.")
	case tool.Source != call.Tool.Source || tool.Worker != call.Tool.Worker || !tool.Matches(call.Tool.Fingerprint):
		return nil, batch.Changed("the tool's source, schema, hints or permissions have changed")
	case tool.Place != cmp.Or(call.Tool.Place, tool.FirstPlace):
		return nil, batch.Changed(fmt.Sprintf("its source has moved from %q to %q", cmp.Or(call.Tool.Place, tool.FirstPlace), tool.Place))
	}
	return tool, fault
}

func (w *world) Available(index int) (fault *schemas.Error) {
	w.tool, fault = w.resolve(index)
	return fault
}

func (w *world) JudgeNew(index int, plan *schemas.Plan) batch.Check {
	var whole schemas.Plan
	if plan != nil {
		whole = *plan
	}
	declared, err := permission.Declared(&w.tool.Tool, w.machine.Arguments(index))
	if err != nil {
		return w.undecidable(index, err.Error())
	}
	whole.Permissions = append(declared, whole.Permissions...)
	return w.Judge(index, &whole, false)
}

func (w *world) Judge(index int, plan *schemas.Plan, midCall bool) batch.Check {
	request, spec := w.request(), &w.request().Calls[index]
	call := permission.Call{
		Agent: request.Agent, Session: request.SessionID, Principal: request.Principal, Context: request.Context,
		Source: spec.Tool.Source, Tool: spec.Name, Hints: spec.Tool.Hints, Arguments: w.machine.Arguments(index), MidCall: midCall,
		NeedsPerson: spec.Tool.NeedsPerson && !midCall, FirstPlace: w.e.options.Catalog.FirstPlace(spec.Tool.Source),
	}
	call.Place = cmp.Or(spec.Tool.Place, call.FirstPlace)
	call.Permissions = slices.Clone(plan.Permissions)
	for i := range call.Permissions {
		call.Permissions[i].Except = nil // only policy holds things back
	}
	verdict := w.e.options.Permission.Decide(call)
	// Another daemon may have just stored or revoked a grant. Should the store be away, the look before sending decides.
	if (verdict.Effect == schemas.EffectAsk || len(verdict.Grants) > 0) && !w.e.options.SoleDaemon && !w.grantsFresh {
		w.grantsFresh = true
		if w.RefreshGrants() {
			verdict = w.e.options.Permission.Decide(call)
		}
	}
	check := batch.Check{
		Index: index, Effect: verdict.Effect, Failed: verdict.Failed, Reason: verdict.Reason,
		Permissions: verdict.Allowed, Asked: verdict.Asked, Findings: verdict.Findings, PolicyHash: verdict.PolicyHash,
		Granted: len(verdict.Grants) > 0, Approvers: verdict.Approvers, Expires: verdict.Expires, Suggested: verdict.Suggested,
		Precondition: plan.Precondition, Warning: plan.Warning,
	}
	// Arguments take up to half of a message. A prompt must also hold every call's permissions and preview.
	share := w.e.messageRoom() / 4 / len(request.Calls)
	if tooLarge(&check, share) {
		return w.undecidable(index, "the permissions that the call needs take more than "+strconv.Itoa(share)+" bytes to describe")
	}
	check.Preview = fitPreview(plan.Preview, min(share/2, maxPreviewBytes))
	return check
}

func (w *world) undecidable(index int, why string) batch.Check {
	return batch.Check{Index: index, Effect: schemas.EffectDeny, Failed: true, Reason: why, PolicyHash: w.e.options.Permission.PolicyHash()}
}

// tooLarge encodes a check only if it could be too large, were every byte escaped.
func tooLarge(check *batch.Check, limit int) bool {
	const worstEscape, fixedBytes = 6, 64
	bytes := len(check.Reason) + len(check.Precondition) + len(check.Warning)
	for _, finding := range check.Findings {
		// A target may stand among the permissions, those asked, the findings and the suggested grants.
		bytes += 4*(len(finding.Permission.Target)+fixedBytes) + len(finding.Reason)
	}
	for _, grant := range check.Suggested {
		bytes += len(grant.Place)
	}
	for _, needed := range check.Permissions {
		bytes += len(needed.Target) + fixedBytes*(1+len(needed.Except))
	}
	return bytes*worstEscape > limit && encodedSize(check) > limit
}

func fitPreview(preview *schemas.Preview, limit int) *schemas.Preview {
	if preview != nil && preview.Kind != schemas.PreviewDiff {
		preview = &schemas.Preview{Kind: schemas.PreviewText, Text: preview.Text, Truncated: preview.Truncated}
	}
	for preview != nil && len(preview.Text) > 0 && encodedSize(preview.Text) > limit {
		kept := strings.ToValidUTF8(preview.Text[:min(len(preview.Text)*3/4, limit)], "")
		preview = &schemas.Preview{Kind: preview.Kind, Text: kept, Truncated: true}
	}
	return preview
}

// encodedSize is for values that came from JSON, and so encode without fail.
func encodedSize(value any) int {
	data, _ := wire.Marshal(value)
	return len(data)
}

func (w *world) Current(check *batch.Check) bool {
	return !check.Granted && check.PolicyHash == w.e.options.Permission.PolicyHash()
}

// RefreshGrants has nothing to read on a lone daemon, where a revocation is in memory before it is answered.
func (w *world) RefreshGrants() bool {
	return w.e.options.SoleDaemon || w.e.options.Permission.Sync(w.e.life) == nil
}

func (w *world) PromptLife() time.Duration { return w.e.options.Permission.PromptLife() }

func (w *world) Reserve(index int, avoid string) (batch.Instance, bool) {
	ticket := w.ticket(index)
	if ticket == nil {
		ticket = w.newTicket(index)
		ticket.Tool, ticket.Avoid, ticket.Wake = w.tool, avoid, w.nudge
	}
	instance, granted := w.e.pool.Request(ticket)
	return batch.Instance{ID: instance.ID, Resumable: instance.Resumable}, granted
}

func (w *world) Occupy(index int, instance string) {
	if w.ticket(index) == nil {
		w.e.pool.Occupy(w.newTicket(index), catalog.Instance{Worker: w.request().Calls[index].Tool.Worker, ID: instance})
	}
}

func (w *world) ticket(index int) *pool.Ticket {
	if index >= len(w.tickets) {
		return nil
	}
	return w.tickets[index]
}

func (w *world) newTicket(index int) *pool.Ticket {
	if missing := len(w.request().Calls) - len(w.tickets); missing > 0 {
		w.tickets = append(w.tickets, make([]*pool.Ticket, missing)...)
	}
	w.tickets[index] = &pool.Ticket{Agent: w.request().Agent}
	return w.tickets[index]
}

func (w *world) Vacate(index int) {
	if ticket := w.ticket(index); ticket != nil {
		w.tickets[index] = nil
		w.e.pool.Release(ticket)
	}
}

func (w *world) vacateAll() {
	for index := range w.tickets {
		w.Vacate(index)
	}
}

func (w *world) InstanceAlive(worker, instance string) bool {
	return w.e.options.Catalog.Alive(worker, instance)
}

func (w *world) DaemonAlive(daemon string) bool { return w.e.peers.alive(daemon) }

func (w *world) Fit(result *schemas.Result) {
	request := w.request()
	budget := results.NewBudget(w.e.nc.MaxPayload(), len(request.Calls), request.Format != "")
	if budget.Fits(result) {
		return
	}
	if budget = budget.Beside(w.machine.Results()); budget.Fits(result) {
		return
	}
	ctx, cancel := context.WithTimeout(w.e.life, time.Minute)
	defer cancel()
	if !w.e.admission.takeRoom(int64(encodedSize(result))) {
		cancel() // the result is cut short and says so, which leaves the room that unfinished batches need
	}
	key := w.machine.ID(batch.CallKey, result.Index) + "-" + strconv.Itoa(result.Attempts)
	err := w.e.options.Results.Shrink(ctx, request.BatchRef, key, result, budget)
	if err == nil && result.Ref != "" {
		err = w.e.options.Catalog.Load(ctx, schemas.Identity{Name: request.Agent, Generation: request.AgentGeneration}, request.SessionID, "read_result")
	}
	if err != nil {
		w.e.log.Warn().Err(err).Str("tool", result.Name).Msg("a large result was not kept whole")
	}
}

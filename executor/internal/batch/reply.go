package batch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/toolbus/toolbus/schemas"
)

// Reply is an approver's answer, whose words have been checked.
type Reply struct {
	schemas.ReplyRequest
	Approver string
	// Digest is the same for a repeat of the reply.
	Digest string
	// CheckEdit validates and normalises the arguments given for a call.
	CheckEdit func(index int, arguments json.RawMessage) (json.RawMessage, error)
}

// Reply stages the first answer to a prompt. A repeat of it changes nothing, and any other is a conflict.
func (m *Machine) Reply(reply *Reply) (schemas.PermissionDecided, error) {
	var none schemas.PermissionDecided
	p := m.findPrompt(reply.PromptID)
	switch {
	case p == nil:
		return none, NoSuchPrompt(reply.PromptID)
	case !MayAnswer(p.Approvers, reply.Approver):
		return none, schemas.Errorf(schemas.CodeForbidden, "only %s may answer this prompt", strings.Join(p.Approvers, " or "))
	case p.decision != nil && p.decision.Digest == reply.Digest:
		return m.decided(p), nil
	case p.decision != nil:
		return none, tooLate(p.decision)
	case len(m.held(p)) == 0:
		return none, tooLate(&Decision{By: schemas.DecidedByWithdrawn})
	case !m.now.Before(p.ExpiresAt):
		return none, tooLate(&Decision{By: schemas.DecidedByExpiry})
	}
	if p.question != nil && !m.world.Current(&p.question.Check) && m.deferForGrants() {
		return none, nil
	}
	decision := m.decideAll(p, schemas.DecidedByPerson, reply.Decision)
	decision.Approver, decision.OnBehalfOf = reply.Approver, reply.OnBehalfOf
	decision.Reason, decision.Digest = reply.Reason, reply.Digest
	if err := m.answerCalls(p, reply, decision); err != nil {
		return none, err
	}
	if err := m.remember(p, reply, decision); err != nil {
		return none, err
	}
	if p.question != nil && decision.Calls[0].Decision == schemas.DecisionAllow {
		decision.Covered = m.recheckQuestion(p.question, reply.Approver)
	}
	m.stage(Fact{Decided: decision})
	for _, index := range p.Calls {
		m.waits[index].dropPlan()
	}
	return m.decided(p), nil
}

// NoSuchPrompt is also the answer for a prompt that the approver may not see.
func NoSuchPrompt(id string) error {
	return schemas.Errorf(schemas.CodeNotFound, "there is no prompt %.80q", id)
}

func tooLate(decision *Decision) error {
	how := "was already answered by " + decision.Approver + ": " + decision.gist()
	switch decision.By {
	case schemas.DecidedByExpiry:
		how = "has expired"
	case schemas.DecidedByWithdrawn:
		how = "was withdrawn, since its calls were cancelled or have ended"
	case schemas.DecidedByGrant:
		how = "was already released by a grant"
	case schemas.DecidedByPerson:
	}
	return schemas.Errorf(schemas.CodeConflict, "the prompt %s", how)
}

// gist goes by the answers for the calls, which override the reply's own word.
func (d *Decision) gist() string {
	gist := d.Decision
	for i, answer := range d.Calls {
		if i > 0 && answer.Decision != gist {
			return "deny for some of its calls"
		}
		gist = answer.Decision
	}
	return string(gist)
}

// answerCalls applies the reply's word on single calls.
func (m *Machine) answerCalls(p *prompt, reply *Reply, decision *Decision) error {
	for _, given := range reply.Calls {
		if !slices.Contains(p.Calls, given.Index) {
			return schemas.Errorf(schemas.CodeInvalidRequest, "calls: the prompt has no call with index %d", given.Index)
		}
		at := slices.IndexFunc(decision.Calls, func(answer schemas.CallDecision) bool { return answer.Index == given.Index })
		if at < 0 {
			continue // cancelled since the person saw it
		}
		answer := &decision.Calls[at]
		answer.Decision, answer.Reason = cmp.Or(given.Decision, reply.Decision), given.Reason
		if given.Arguments == nil || string(given.Arguments) == "null" || answer.Decision != schemas.DecisionAllow {
			continue
		}
		if p.question != nil {
			return schemas.Errorf(schemas.CodeInvalidRequest, "calls: the call is already running, so its arguments cannot be edited")
		}
		edited, err := reply.CheckEdit(given.Index, given.Arguments)
		if err != nil {
			return err
		}
		if !bytes.Equal(edited, m.calls[given.Index].Arguments) {
			answer.Arguments = edited
		}
	}
	for i := range decision.Calls {
		if answer := &decision.Calls[i]; answer.Decision == schemas.DecisionDeny {
			answer.Reason = cmp.Or(answer.Reason, reply.Reason)
		}
	}
	return nil
}

// remember adds the grants that the reply stores. They can be only for the batch's agent and principal, and the source
// and place of a call that it allows.
func (m *Machine) remember(p *prompt, reply *Reply, decision *Decision) error {
	if reply.Remember == "" {
		return nil
	}
	places := map[string]string{}
	var unedited []*call
	for _, answer := range decision.Calls {
		if c := &m.calls[answer.Index]; answer.Decision == schemas.DecisionAllow {
			places[c.Tool.Source] = c.Tool.Place
			if answer.Arguments == nil {
				unedited = append(unedited, c)
			}
		}
	}
	grants := reply.Grants
	if len(grants) == 0 {
		grants = p.suggested(unedited)
	}
	request, sources := m.Request, slices.Sorted(maps.Keys(places))
	var session string
	if reply.Remember == schemas.RememberSession {
		session = request.SessionID
	}
	for i, grant := range grants {
		if grant.Source == "" && len(sources) == 1 {
			grant.Source = sources[0]
		}
		if !slices.Contains(sources, grant.Source) {
			return schemas.Errorf(schemas.CodeInvalidRequest, "grants[%d].source must be that of a call that the reply allows: one of %q", i, sources)
		}
		if cmp.Or(grant.Agent, request.Agent) != request.Agent || cmp.Or(grant.Principal, request.Principal) != request.Principal {
			return schemas.Errorf(schemas.CodeInvalidRequest, "grants[%d] must be for the prompt's own agent and principal", i)
		}
		if place := places[grant.Source]; cmp.Or(grant.Place, place) != place || cmp.Or(grant.SessionID, session) != session {
			return schemas.Errorf(schemas.CodeInvalidRequest,
				`grants[%d] can name only the call's own place, and only the prompt's own session with "remember": "session"`, i)
		}
		grant.ID = m.ID(grantID, p.number) + "-" + strconv.Itoa(i)
		grant.Agent, grant.Principal, grant.Place, grant.SessionID = request.Agent, request.Principal, places[grant.Source], session
		grant.CreatedAt, grant.GrantedBy, grant.OnBehalfOf, grant.PromptID = m.now.UTC(), reply.Approver, reply.OnBehalfOf, reply.PromptID
		decision.Grants = append(decision.Grants, grant)
	}
	return nil
}

// Grants are those of every reply that has won.
func (b *Batch) Grants() []schemas.Grant {
	var grants []schemas.Grant
	for _, p := range b.prompts {
		if p.decision != nil {
			grants = append(grants, p.decision.Grants...)
		}
	}
	return grants
}

func (b *Batch) decided(p *prompt) schemas.PermissionDecided {
	d := p.decision
	return schemas.PermissionDecided{
		PromptID: b.ID(PromptID, p.number), BatchRef: b.Request.BatchRef, Decision: d.Decision, By: d.By,
		Approver: d.Approver, OnBehalfOf: d.OnBehalfOf, Reason: d.Reason, Calls: orEmpty(d.Calls), Grants: d.Grants,
	}
}

package permission

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

// maxNeeds bounds what one call may need, each part of a command counted.
const maxNeeds = 2000

// Call is what a decision is about.
type Call struct {
	Agent, Session, Principal string
	Context                   json.RawMessage
	Source, Tool              string
	// Place is where the source works. A grant that names no place counts as one for FirstPlace.
	Place, FirstPlace string
	Hints             schemas.Hints
	Arguments         json.RawMessage
	Permissions       []schemas.Permission
	// NeedsPerson says that the tool asks for a person's yes, as an ask rule would.
	NeedsPerson bool
	// MidCall says that a running call asks, which it cannot do for nothing.
	MidCall bool
}

// Verdict is what policy and grants say about a call.
type Verdict struct {
	Effect schemas.Effect
	// Failed, with EffectDeny, says that no decision could be reached.
	Failed bool
	// Reason is for the model after a denial, and for the person who is asked.
	Reason   string
	Findings []schemas.Finding
	// Allowed is what invoke carries once the call may run: its permissions, with Except filled in.
	Allowed []schemas.Permission
	// Asked is what a person must allow.
	Asked []schemas.Permission
	// Approvers, unless nil, are the only identities that may answer.
	Approvers []string
	// Expires is the shortest life that an ask rule gives the prompt, or 0.
	Expires time.Duration
	// Suggested are the grants that would spare the same question.
	Suggested []schemas.Grant
	// Grants are the ids of those that the verdict relies on.
	Grants     []string
	PolicyHash string
}

// Decide judges a call, from memory.
func (e *Engine) Decide(call Call) Verdict {
	return e.policy.Load().decide(&call, e.grants.of(&call))
}

// decision gathers a verdict need by need.
type decision struct {
	Verdict
	policy  *Policy
	grants  []*grant
	facts   facts
	denial  string
	failure string
	reasons []string
	// unruled are the needs that are asked only for want of a rule or grant.
	unruled []*need
}

func (p *Policy) decide(call *Call, grants []*grant) Verdict {
	d := &decision{policy: p, grants: grants, facts: facts{call: call}}
	d.Allowed = make([]schemas.Permission, 0, len(call.Permissions))
	count := 0
	for _, permission := range call.Permissions {
		needs, err := needsOf(permission)
		if err != nil {
			d.fail(fmt.Sprintf("a %s permission cannot be checked: %v", clip(string(permission.Kind)), err))
			continue
		}
		if count += len(needs); count > maxNeeds {
			d.fail(fmt.Sprintf("the call needs more than %d permissions", maxNeeds))
			break
		}
		for i := range needs {
			needs[i].root = call.Place
			d.settle(&needs[i])
		}
		if permission.Except = nil; needs[0].shown.Recursive {
			permission.Except = d.heldBack(&needs[0])
		}
		d.Allowed = append(d.Allowed, permission)
	}
	if len(call.Permissions) == 0 {
		if call.MidCall {
			d.fail("the tool asked for no permission")
		}
		n := toolItself(call.Tool)
		if finding, restricted := d.restrict(n); restricted {
			d.record(finding)
		}
	}
	return d.conclude()
}

// toolItself stands in for the needs of a call that has none, so that rules on its tool still apply.
func toolItself(name string) *need {
	return &need{shown: schemas.Permission{Kind: schemas.KindTool, Target: name, Level: schemas.LevelRead}}
}

func (d *decision) fail(reason string) {
	if d.failure == "" {
		d.failure = reason
	}
}

func (d *decision) settle(n *need) {
	finding, settled := d.restrict(n)
	if !settled {
		finding, settled = d.permit(n)
	}
	if !settled {
		finding = schemas.Finding{Permission: n.shown, Effect: schemas.EffectAsk, Reason: "no rule allows it"}
		if doubt := n.doubt(); doubt != "" {
			finding.Reason = "no rule can allow it, since " + doubt
		}
		d.unruled = append(d.unruled, n)
	}
	d.record(finding)
}

func (d *decision) record(finding schemas.Finding) {
	same := func(p schemas.Permission) bool {
		q := finding.Permission
		return p.Target == q.Target && p.Kind == q.Kind && p.Level == q.Level && p.Recursive == q.Recursive
	}
	if !slices.ContainsFunc(d.Findings, func(f schemas.Finding) bool { return same(f.Permission) && f.Effect == finding.Effect }) {
		d.Findings = append(d.Findings, finding)
		if finding.Effect == schemas.EffectAsk {
			d.Asked = append(d.Asked, finding.Permission)
		}
	}
	if finding.Effect == schemas.EffectAsk && !slices.Contains(d.reasons, finding.Reason) {
		d.reasons = append(d.reasons, finding.Reason)
	}
}

// restrict applies the deny and ask rules. A deny rule that only may match makes a person decide.
func (d *decision) restrict(n *need) (schemas.Finding, bool) {
	finding := schemas.Finding{Permission: n.shown}
	note := func(effect schemas.Effect, r *rule, reason string) {
		finding.Effect, finding.Rule, finding.Reason = effect, r.id, reason
	}
	for _, r := range d.policy.deny {
		match := r.catches(d.facts.call, n)
		if match == no {
			continue
		}
		switch holds, err := d.facts.test(r.when); {
		case err != nil:
			note(schemas.EffectDeny, r, fmt.Sprintf("rule %q could not be checked: %s", r.id, clip(err.Error())))
			d.fail(finding.Reason)
		case holds && match == yes:
			if note(schemas.EffectDeny, r, r.says("denies "+describe(n))); d.denial == "" {
				d.denial = finding.Reason
			}
			return finding, true
		case holds && finding.Effect == "":
			note(schemas.EffectAsk, r, r.says("may deny it"+since(n)))
		}
	}
	if finding.Effect == schemas.EffectDeny {
		return finding, true
	}
	for _, r := range d.policy.ask {
		match := r.catches(d.facts.call, n)
		if match == no {
			continue
		}
		holds, err := d.facts.test(r.when)
		if !holds && err == nil {
			continue
		}
		d.narrow(r)
		switch {
		case finding.Effect != "":
		case err != nil:
			note(schemas.EffectAsk, r, r.says("asks, since it could not be checked ("+clip(err.Error())+")"))
		case match == maybe:
			note(schemas.EffectAsk, r, fmt.Sprintf("rule %q may apply%s", r.id, since(n)))
		default:
			note(schemas.EffectAsk, r, r.says("asks"))
		}
	}
	if finding.Effect == "" && d.facts.call.NeedsPerson {
		finding.Effect, finding.Reason = schemas.EffectAsk, "the tool wants a person to approve each call"
	}
	return finding, finding.Effect != ""
}

func describe(n *need) string {
	if n.shown.Kind == schemas.KindTool || n.shown.Kind == schemas.KindCommand {
		return fmt.Sprintf("the %s %q", n.shown.Kind, clip(n.shown.Target))
	}
	return fmt.Sprintf("%s on the %s %q", n.shown.Level, n.shown.Kind, clip(n.shown.Target))
}

func since(n *need) string {
	if doubt := n.doubt(); doubt != "" {
		return ", since " + doubt
	}
	return ""
}

// narrow takes on an ask rule's limits, so that one answer satisfies every rule that asks.
func (d *decision) narrow(r *rule) {
	if r.expires > 0 && (d.Expires == 0 || r.expires < d.Expires) {
		d.Expires = r.expires
	}
	if len(r.approvers) == 0 {
		return
	}
	if d.Approvers == nil {
		d.Approvers = slices.Clone(r.approvers)
	}
	d.Approvers = slices.DeleteFunc(d.Approvers, func(name string) bool { return !slices.Contains(r.approvers, name) })
	if len(d.Approvers) == 0 {
		d.fail(fmt.Sprintf("nobody may answer, since rule %q has no approver in common with the other rules that ask", r.id))
	}
}

// permit applies the allow rules, and then the grants.
func (d *decision) permit(n *need) (schemas.Finding, bool) {
	finding := schemas.Finding{Permission: n.shown, Effect: schemas.EffectAllow}
	for _, r := range d.policy.allow {
		if r.covers(d.facts.call, n) && d.holds(r.when) {
			finding.Rule, finding.Reason = r.id, r.reason
			return finding, true
		}
	}
	for _, g := range d.grants {
		if g.appliesAt(d.facts.call) && g.covers(n) && !g.expired() && d.holds(g.when) {
			if finding.Grant = g.ID; !slices.Contains(d.Grants, g.ID) {
				d.Grants = append(d.Grants, g.ID)
			}
			return finding, true
		}
	}
	return finding, false
}

// holds tests a condition that would help the call, for which a failure is a no.
func (d *decision) holds(when *condition) bool {
	holds, err := d.facts.test(when)
	return holds && err == nil
}

// heldBack lists the patterns of the deny and ask rules that reach below a folder. An ask rule on the folder itself is
// not among them, since a person answers for it.
func (d *decision) heldBack(n *need) (patterns []string) {
	for i, r := range slices.Concat(d.policy.deny, d.policy.ask) {
		pattern, ok := r.target.(*pathPattern)
		if !ok || !r.binds(d.facts.call, n) || i >= len(d.policy.deny) && pattern.catches(n) == yes {
			continue
		}
		below := append(pattern.below(n.path), pattern.belowRoot(n)...)
		if len(below) == 0 {
			continue
		}
		if holds, err := d.facts.test(r.when); holds || err != nil {
			patterns = append(patterns, below...)
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

func (d *decision) conclude() Verdict {
	const maxReasons = 5
	d.PolicyHash = d.policy.hash
	switch {
	case d.denial != "":
		return Verdict{Effect: schemas.EffectDeny, Reason: d.denial, Findings: d.Findings, PolicyHash: d.PolicyHash}
	case d.failure != "":
		return Verdict{Effect: schemas.EffectDeny, Failed: true, Reason: d.failure, Findings: d.Findings, PolicyHash: d.PolicyHash}
	case len(d.Asked) > 0:
		d.Effect, d.Reason = schemas.EffectAsk, strings.Join(d.reasons[:min(len(d.reasons), maxReasons)], "; ")
		d.Suggested = suggest(d.facts.call, d.unruled)
	default:
		d.Effect = schemas.EffectAllow
	}
	return d.Verdict
}

// AlwaysDenied gives the reason why no call of the agent to this tool can ever run, or "" if one might.
func (e *Engine) AlwaysDenied(agent, source string, tool *schemas.Tool) (reason string) {
	call := &Call{Agent: agent, Source: source, Tool: tool.Name}
	for _, r := range e.policy.Load().deny {
		if r.when == nil && r.deniesAll(call, tool) {
			return r.says("denies it")
		}
	}
	return ""
}

func (r *rule) deniesAll(call *Call, tool *schemas.Tool) bool {
	if r.catches(call, toolItself(tool.Name)) == yes {
		return true
	}
	for _, permission := range declaration(tool) {
		if permission.TargetFrom != "" {
			if r.target == nil && r.binds(call, &need{shown: schemas.Permission{Level: permission.Level}}) {
				return true
			}
			continue
		}
		needs, err := needsOf(permission)
		if err == nil && slices.ContainsFunc(needs, func(n need) bool { return r.catches(call, &n) == yes }) {
			return true
		}
	}
	return false
}

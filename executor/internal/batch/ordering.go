package batch

import "github.com/toolbus/toolbus/schemas"

// obstacle is what earlier calls put in a later one's way, in rising order of weight.
type obstacle int

const (
	noObstacle obstacle = iota
	unfinishedCall
	// unknownCall may still be running, so nothing ordered after it can ever start.
	unknownCall
)

// lane is a set of calls that run in request order: a concurrency class, an ordered source's calls, or its writes.
type lane struct {
	class, source string
	writes        bool
}

// lanes is told of a batch's calls in request order, and knows what is in the way of the next.
type lanes map[lane]obstacle

func (l lanes) before(c *call) obstacle {
	worst := noObstacle
	if class := c.Tool.Hints.ConcurrencyClass; class != "" {
		worst = l[lane{class: class}]
	}
	if c.Tool.Ordered {
		worst = max(worst, l[lane{source: c.Tool.Source, writes: c.readOnly()}])
	}
	return worst
}

func (l lanes) add(c *call) {
	var left obstacle
	switch {
	case c.detached:
		return
	case c.result == nil:
		left = unfinishedCall
	case c.result.Status == schemas.StatusUnknown, c.skipped() && l.before(c) == unknownCall:
		left = unknownCall
	default:
		return
	}
	raise := func(in lane) { l[in] = max(l[in], left) }
	if class := c.Tool.Hints.ConcurrencyClass; class != "" {
		raise(lane{class: class})
	}
	if c.Tool.Ordered {
		raise(lane{source: c.Tool.Source})
		if !c.readOnly() {
			raise(lane{source: c.Tool.Source, writes: true})
		}
	}
}

func (c *call) skipped() bool {
	return c.result.Status == schemas.StatusCancelled && c.result.Error.Code == schemas.CodeSkipped
}

// skipDependents ends each call that builds on a change that has failed. It comes before the prompt, so that nobody is
// asked about a call that cannot run, and after policy, so that a denial counts whichever was known first.
func (m *Machine) skipDependents() {
	for i := range m.calls {
		c := &m.calls[i]
		if !c.waiting() || c.check == nil {
			continue
		}
		for j := range i {
			if earlier := &m.calls[j]; c.dependsOn(earlier) && earlier.failed() && !c.allowedWithout(earlier) {
				m.fail(c, schemas.StatusCancelled, schemas.Errorf(schemas.CodeSkipped,
					"The call did not run, because it had to follow call %d of this batch (%.64s), which did not succeed. Send it again once that is put right.",
					j+1, earlier.Name))
				break
			}
		}
	}
}

// failed reports whether a call has ended without success. An unknown outcome does not count, since lanes deal with that.
func (c *call) failed() bool {
	return c.result != nil && c.result.Status != schemas.StatusSuccess && c.result.Status != schemas.StatusUnknown
}

// allowedWithout reports whether someone chose that the call should run without an earlier change: the agent by cancelling
// just that change, or a person by denying it and allowing the call in one reply.
func (c *call) allowedWithout(change *call) bool {
	return change.cancelled || c.approved() && change.verdict != nil && change.verdict.Decision == schemas.DecisionDeny
}

// dependsOn reports whether a call builds on an earlier one. A name that is no tool's may have been meant as a change to
// any source. A job is not waited for, so nothing can build on it.
func (c *call) dependsOn(earlier *call) bool {
	if !c.Tool.Dependent || earlier.readOnly() || earlier.Background {
		return false
	}
	class := c.Tool.Hints.ConcurrencyClass
	return earlier.Tool.Source == "" || c.Tool.Ordered && c.Tool.Source == earlier.Tool.Source ||
		class != "" && class == earlier.Tool.Hints.ConcurrencyClass
}

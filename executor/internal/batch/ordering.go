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
		if !c.Tool.Dependent || !c.waiting() || c.check == nil {
			continue
		}
		for j := range i {
			if earlier := &m.calls[j]; earlier.failedChange() && c.follows(earlier) {
				m.fail(c, schemas.StatusCancelled, schemas.Errorf(schemas.CodeSkipped,
					"The call did not run, because it had to follow call %d of this batch (%.64s), which failed. Send it again once that is put right.",
					j+1, earlier.Name))
				break
			}
		}
	}
}

// failedChange reports whether a call was meant to change something, and did not succeed. One that was denied or
// cancelled on purpose does not count: whoever did that has let the others go on.
func (c *call) failedChange() bool {
	if c.result == nil || c.readOnly() || c.detached {
		return false
	}
	switch c.result.Status {
	case schemas.StatusError, schemas.StatusTimeout:
		return true
	case schemas.StatusDenied:
		return c.result.Error.Code == schemas.CodePermissionChanged || c.result.Error.Code == schemas.CodePermissionFailed
	case schemas.StatusCancelled:
		return !c.cancelled
	default:
		return false
	}
}

// follows reports whether a call is ordered after an earlier change. A name that is no tool's may have been meant for any source.
func (c *call) follows(change *call) bool {
	class := c.Tool.Hints.ConcurrencyClass
	return change.Tool.Source == "" || c.Tool.Ordered && c.Tool.Source == change.Tool.Source ||
		class != "" && class == change.Tool.Hints.ConcurrencyClass
}

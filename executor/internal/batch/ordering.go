package batch

import "github.com/toolbus/toolbus/schemas"

// obstacle is what earlier calls put in a later one's way, in rising order of weight.
type obstacle int

const (
	clearWay obstacle = iota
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
	worst := clearWay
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
	case c.result.Status == schemas.StatusUnknown,
		c.result.Status == schemas.StatusCancelled && c.result.Error.Code == schemas.CodeSkipped:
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

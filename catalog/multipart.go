package catalog

import (
	"fmt"
	"slices"

	"github.com/toolbus/toolbus/schemas"
)

// maxSourceBytes bounds the parts of one announcement, which wait in memory.
const maxSourceBytes = 256 << 20

// partCollector gathers the parts of an announcement that is too large for one message.
type partCollector struct {
	// series is the id that the worker gave to all the parts, and count is how many there will be.
	series string
	count  int
	parts  []partContent
}

// partContent is what one part holds, or all of them together.
type partContent struct {
	tools    []schemas.Tool
	warnings []string
	size     int
}

// add takes a part, and returns the whole once it has the last. An announcement without parts is whole at once.
func (c *partCollector) add(announcement *schemas.Announcement, warnings []string, size, maxTools int) (*partContent, error) {
	part := schemas.Part{Count: 1}
	if announcement.Part != nil {
		part = *announcement.Part
	}
	if part.Index < 0 || part.Index >= part.Count || part.Count > maxTools {
		return nil, invalid("part.index must be from 0 to part.count - 1, and part.count at most %d, got %d of %d", maxTools, part.Index, part.Count)
	}
	if part.Index == 0 {
		*c = partCollector{series: part.Series, count: part.Count}
	}
	if part.Series != c.series || part.Count != c.count || part.Index > len(c.parts) {
		return nil, &schemas.Error{
			Code: schemas.CodeConflict, Retryable: true,
			Message: fmt.Sprintf("part %d came without those before it: announce again from part 0", part.Index),
		}
	}
	c.parts = append(c.parts[:part.Index], partContent{announcement.Source.Tools, warnings, size})
	var whole partContent
	tools := 0
	for _, p := range c.parts {
		tools, whole.size = tools+len(p.tools), whole.size+p.size
	}
	if tools > maxTools || whole.size > maxSourceBytes {
		*c = partCollector{}
		return nil, schemas.Errorf(schemas.CodeTooLarge, "source.tools may hold %d tools and %d MiB, got %d tools in %d bytes: split the source",
			maxTools, maxSourceBytes>>20, tools, whole.size)
	}
	if len(c.parts) < c.count {
		return nil, nil
	}
	whole.tools = make([]schemas.Tool, 0, tools)
	for _, p := range c.parts {
		whole.tools, whole.warnings = append(whole.tools, p.tools...), append(whole.warnings, p.warnings...)
	}
	slices.Sort(whole.warnings)
	whole.warnings = slices.Compact(whole.warnings)
	*c = partCollector{}
	return &whole, nil
}

package catalog

import (
	"fmt"
	"slices"

	"github.com/toolbus/toolbus/schemas"
)

// maxSourceBytes bounds the parts of one announcement, which wait in memory.
const maxSourceBytes = 256 << 20

// series gathers the parts of an announcement.
type series struct {
	id    string
	count int
	parts []share
}

// share is what one part, or a whole series, holds.
type share struct {
	tools    []schemas.Tool
	warnings []string
	size     int
}

// add takes a part, and returns the whole once it has the last. An announcement without parts is its own last.
func (s *series) add(announcement *schemas.Announcement, warnings []string, size, maxTools int) (*share, error) {
	part := schemas.Part{Count: 1}
	if announcement.Part != nil {
		part = *announcement.Part
	}
	if part.Index < 0 || part.Index >= part.Count || part.Count > maxTools {
		return nil, invalid("part.index must be from 0 to part.count - 1, and part.count at most %d, got %d of %d", maxTools, part.Index, part.Count)
	}
	if part.Index == 0 {
		*s = series{id: part.Series, count: part.Count}
	}
	if part.Series != s.id || part.Count != s.count || part.Index > len(s.parts) {
		return nil, &schemas.Error{
			Code: schemas.CodeConflict, Retryable: true,
			Message: fmt.Sprintf("part %d came without those before it: announce again from part 0", part.Index),
		}
	}
	s.parts = append(s.parts[:part.Index], share{announcement.Source.Tools, warnings, size})
	var whole share
	tools := 0
	for _, p := range s.parts {
		tools, whole.size = tools+len(p.tools), whole.size+p.size
	}
	if tools > maxTools || whole.size > maxSourceBytes {
		*s = series{}
		return nil, schemas.Errorf(schemas.CodeTooLarge, "source.tools may hold %d tools and %d MiB, got %d tools in %d bytes: split the source",
			maxTools, maxSourceBytes>>20, tools, whole.size)
	}
	if len(s.parts) < s.count {
		return nil, nil
	}
	whole.tools = make([]schemas.Tool, 0, tools)
	for _, p := range s.parts {
		whole.tools, whole.warnings = append(whole.tools, p.tools...), append(whole.warnings, p.warnings...)
	}
	slices.Sort(whole.warnings)
	whole.warnings = slices.Compact(whole.warnings)
	*s = series{}
	return &whole, nil
}

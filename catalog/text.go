package catalog

import (
	"fmt"
	"strings"
)

// listFew lists the first few names, and counts the rest.
func listFew(names []string) string {
	const few = 8
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// clip shortens text that came from a worker or an agent, before it goes into a message.
func clip(text string) string {
	const limit = 500
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

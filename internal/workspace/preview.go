package workspace

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/toolbus/toolbus/internal/workspace/text"
	"github.com/toolbus/toolbus/schemas"
)

const maxPreview = 256 << 10

func previewChange(name string, before, after version) *schemas.Preview {
	if after.equal(before) {
		return previewText("This leaves %q as it is.", name)
	}
	from, err := before.document()
	if before.exists && err != nil {
		return previewText("This replaces %q, which %s, with %s.", name, err, count(len(after.data), "byte"))
	}
	to, err := after.document()
	if err != nil {
		return previewText("This writes %s to %q, which then %s.", count(len(after.data), "byte"), name, err)
	}

	oldLabel := diffLabel("a/" + name)
	if !before.exists {
		oldLabel = "/dev/null"
	}
	old := from.Plain()
	// Not udiff.Unified, which exits the program on an error.
	diff, err := udiff.ToUnified(oldLabel, diffLabel("b/"+name), old, udiff.Lines(old, to.Plain()), udiff.DefaultContextLines)
	switch {
	case err != nil:
		return previewText("This changes %q, but no diff could be made: %s.", name, err)
	case diff == "" && !before.exists:
		return previewText("This creates %q, with no text in it.", name)
	case diff == "":
		return previewText("This changes only the line ends of %q.", name)
	}
	shown := text.WholeCharacters([]byte(diff[:min(len(diff), maxPreview)]))
	return &schemas.Preview{Kind: schemas.PreviewDiff, Text: string(shown), Truncated: len(diff) > maxPreview}
}

// diffLabel quotes an odd name as git does, so that one with a newline cannot pass for lines of the diff.
func diffLabel(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

func previewText(format string, args ...any) *schemas.Preview {
	return &schemas.Preview{Kind: schemas.PreviewText, Text: fmt.Sprintf(format, args...)}
}

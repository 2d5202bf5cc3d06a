package provider

import (
	"slices"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// ForUserOnly reports whether a block's annotations name an audience, and the model is not in it.
func ForUserOnly(block schemas.Content) bool {
	var annotations struct {
		Audience []string `json:"audience"`
	}
	return len(block.Annotations) > 0 && wire.Unmarshal(block.Annotations, &annotations) == nil &&
		len(annotations.Audience) > 0 && !slices.Contains(annotations.Audience, "assistant")
}

// ForModel returns the block as a model may see it. A block that is only for the user becomes a placeholder.
func ForModel(block schemas.Content) schemas.Content {
	if ForUserOnly(block) {
		return schemas.Content{Type: "text", Text: "[" + block.Type + " for the user only, not shown]"}
	}
	return block
}

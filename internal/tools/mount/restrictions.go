package mount

import (
	"encoding/json"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"
)

// restrictions are those that a server puts on one of its tools.
type restrictions struct {
	// hiddenBy is the key by which the tool is only for the server's own user interface, where a person clicks it.
	hiddenBy    string
	needsPerson bool
}

// restrictionsIn reads a tool's _meta. That is free-form, so one key's odd value must not hide what another says.
func restrictionsIn(raw json.RawMessage) restrictions {
	var meta, ui map[string]json.RawMessage
	_ = wire.Unmarshal(raw, &meta)
	_ = wire.Unmarshal(meta["ui"], &ui)
	found := restrictions{needsPerson: string(meta["anthropic/requiresUserInteraction"]) == "true"}
	switch {
	case lacks(ui["visibility"], "model"):
		found.hiddenBy = "ui.visibility"
	case lacks(meta["openai/visibility"], "public"):
		found.hiddenBy = "openai/visibility"
	}
	return found
}

// lacks reports whether a value is given, and is neither the word nor a list that holds it.
func lacks(raw json.RawMessage, word string) bool {
	if len(raw) == 0 || string(raw) == "null" {
		return false
	}
	words := make([]string, 1)
	if wire.Unmarshal(raw, &words[0]) != nil && wire.Unmarshal(raw, &words) != nil {
		return true
	}
	return !slices.Contains(words, word)
}

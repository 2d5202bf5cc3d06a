package secrets

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// Values are a batch's extensions, and each call's by index. This is a stored format.
type Values struct {
	Batch schemas.Extensions         `json:"batch,omitempty"`
	Calls map[int]schemas.Extensions `json:"calls,omitempty"`
}

// Of gathers a request's extensions, and returns nil if it has none.
func Of(request *schemas.RunRequest) *Values {
	var calls map[int]schemas.Extensions
	for i, call := range request.Calls {
		if len(call.Extensions) > 0 {
			if calls == nil {
				calls = map[int]schemas.Extensions{}
			}
			calls[i] = call.Extensions
		}
	}
	if len(request.Extensions) == 0 && calls == nil {
		return nil
	}
	return &Values{Batch: request.Extensions, Calls: calls}
}

// ForCall is a call's own extensions, over those of its batch that config names for its source.
func (v *Values) ForCall(index int, named []string) schemas.Extensions {
	merged := schemas.Extensions{}
	for _, key := range named {
		if value, given := v.Batch[key]; given {
			merged[key] = value
		}
	}
	maps.Copy(merged, v.Calls[index])
	return merged
}

// Redact replaces the extensions' strings wherever they stand in a text. Short ones stay, since they may be ordinary words.
func (v *Values) Redact(text string) string {
	const shortest = 6
	var found []string
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			if len(value) >= shortest {
				found = append(found, value)
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	var tree any
	if plain, err := wire.Marshal(v); err == nil && wire.Unmarshal(plain, &tree) == nil {
		walk(tree)
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range found {
		text = strings.ReplaceAll(text, secret, "[extension]")
	}
	return text
}

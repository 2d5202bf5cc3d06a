package permission

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/toolbus/toolbus/schemas"
)

// Declared lists what a call needs by its tool's declaration, with each target_from resolved. What the tool plans or asks
// for comes on top of that.
func Declared(tool *schemas.Tool, arguments json.RawMessage) ([]schemas.Permission, error) {
	declared := declaration(tool)
	permissions := make([]schemas.Permission, 0, len(declared))
	for _, permission := range declared {
		if permission.TargetFrom == "" {
			permissions = append(permissions, permission)
			continue
		}
		targets, err := targetsAt(arguments, permission.TargetFrom)
		if err != nil {
			return nil, fmt.Errorf("the tool takes its %s from the argument at %s, %w", permission.Kind, permission.TargetFrom, err)
		}
		permission.TargetFrom = ""
		for _, permission.Target = range targets {
			permissions = append(permissions, permission)
		}
	}
	return permissions, nil
}

// declaration is what a tool lists. One that lists nothing, and will not plan or ask either, needs execute on itself.
func declaration(tool *schemas.Tool) []schemas.Permission {
	if tool.Permissions == nil && !tool.Asks && !tool.Plans {
		return []schemas.Permission{{Kind: schemas.KindTool, Target: tool.Name, Level: schemas.LevelExecute}}
	}
	return tool.Permissions
}

var (
	errNoTarget    = errors.New("which is missing or empty")
	unescapeTokens = strings.NewReplacer("~1", "/", "~0", "~")
)

// targetsAt follows a JSON Pointer to a string or a list of strings.
func targetsAt(value json.RawMessage, pointer string) ([]string, error) {
	tokens, ok := strings.CutPrefix(pointer, "/")
	if !ok {
		return nil, errors.New("which is not a JSON Pointer")
	}
	for token := range strings.SplitSeq(tokens, "/") {
		var err error
		if value, err = child(value, unescapeTokens.Replace(token)); err != nil {
			return nil, err
		}
	}
	targets := make([]string, 1)
	if json.Unmarshal(value, &targets[0]) != nil && json.Unmarshal(value, &targets) != nil {
		return nil, errors.New("which is neither a string nor a list of strings")
	}
	for _, target := range targets {
		if target == "" {
			return nil, errNoTarget
		}
	}
	if len(targets) == 0 {
		return nil, errNoTarget
	}
	return targets, nil
}

func child(value json.RawMessage, token string) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) == nil {
		for name := range members {
			// A tool that ignores case might read this member, while policy checked the other.
			if name != token && strings.EqualFold(name, token) {
				return nil, fmt.Errorf("which is also spelt %q", name)
			}
		}
		if member, ok := members[token]; ok {
			return member, nil
		}
		return nil, errNoTarget
	}
	var items []json.RawMessage
	index, err := strconv.Atoi(token)
	if err != nil || json.Unmarshal(value, &items) != nil || index < 0 || index >= len(items) {
		return nil, errNoTarget
	}
	return items[index], nil
}

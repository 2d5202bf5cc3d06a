package workspace

import (
	"errors"
	"slices"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/tools/workspace/tree"
	"github.com/toolbus/toolbus/schemas"
)

// access is what a tool does with a path.
type access struct {
	level schemas.Level
	// recursive is for everything below a folder.
	recursive bool
}

var (
	reading = access{level: schemas.LevelRead}
	walking = access{level: schemas.LevelRead, recursive: true}
	writing = access{level: schemas.LevelWrite}
)

// permissions names a path as it was asked for and as it resolves, so that a rule on either one applies.
func (a access) permissions(path tree.Path) []schemas.Permission {
	recursive := a.recursive && !path.IsFile()
	var needed []schemas.Permission
	for _, target := range slices.Compact([]string{path.Name, path.Real}) {
		needed = append(needed, schemas.Permission{Kind: schemas.KindPath, Target: target, Level: a.level, Recursive: recursive})
	}
	return needed
}

// planAccess is the plan of a call that needs nothing but this access.
func (w *Workspace) planAccess(name string, access access) (schemas.Plan, error) {
	path, err := w.tree.Resolve(name)
	if err != nil {
		return schemas.Plan{}, fileError(name, err)
	}
	return schemas.Plan{Permissions: access.permissions(path)}, nil
}

// authorise resolves a name again, because a link may have changed since the call was planned. It fails unless the
// call's permissions cover the result.
func (w *Workspace) authorise(call *worker.Call, name string, access access) (tree.Path, error) {
	path, err := w.tree.Resolve(name)
	if errors.Is(err, tree.ErrOutside) || errors.Is(err, tree.ErrHidden) {
		return path, schemas.Errorf(schemas.CodePermissionChanged, "%q now %s", name, err)
	}
	if err != nil {
		return path, fileError(name, err)
	}
	for _, needed := range access.permissions(path) {
		if !slices.ContainsFunc(call.Permissions, func(allowed schemas.Permission) bool { return covers(allowed, needed) }) {
			return path, schemas.Errorf(schemas.CodePermissionChanged, "%q now leads somewhere that this call was not allowed: call again", name)
		}
	}
	return path, nil
}

func covers(allowed, needed schemas.Permission) bool {
	return allowed.Kind == needed.Kind && allowed.Target == needed.Target && allowed.Level == needed.Level &&
		(allowed.Recursive || !needed.Recursive)
}

package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/tools/workspace/tree"
	"github.com/toolbus/toolbus/schemas"
)

const maxListed = 1000

var listTool = worker.Tool{
	Name: "list_files", DisplayName: "List files",
	Description: "List the files and folders below a folder, at any depth. A folder's name ends in a slash.",
	Hints:       schemas.Hints{ReadOnly: new(true), OpenWorld: new(false)},
}

type listIn struct {
	Path    string `json:"path,omitempty" jsonschema:"the folder; the whole workspace by default"`
	Pattern filter `json:"pattern,omitempty" jsonschema:"a glob: *.go matches a name at any depth, cmd/**/*.go a path, and ./* the top level only"`
}

type listOut struct {
	Files   []string `json:"files"`
	Skipped int      `json:"skipped,omitempty" jsonschema:"how many files policy held back"`
	Notes   []string `json:"notes,omitempty" jsonschema:"what was left out, and why"`
}

func (w *Workspace) planList(_ context.Context, _ *schemas.PlanRequest, in listIn) (schemas.Plan, error) {
	if err := in.Pattern.check("pattern"); err != nil {
		return schemas.Plan{}, err
	}
	return w.planAccess(in.Path, walking)
}

func (w *Workspace) list(ctx context.Context, call *worker.Call, in listIn) (listOut, error) {
	files, found := []string{}, 0
	left, err := w.walk(ctx, call, in.Path, in.Pattern, func(entry tree.Entry) error {
		if entry.Type.IsDir() {
			entry.Name += "/"
		}
		found++
		if files = append(files, entry.Name); len(files) == 2*maxListed {
			files = shallowest(files)
		}
		return nil
	})
	if err != nil {
		return listOut{}, err
	}
	out := listOut{Files: shallowest(files), Skipped: left.heldBack, Notes: left.notes()}
	slices.Sort(out.Files)
	if found > maxListed {
		out.Notes = append(out.Notes, fmt.Sprintf("These are the %d nearest the top, of %d: narrow path or pattern for the rest.", maxListed, found))
	}
	call.SetSummary(fmt.Sprintf("%s: %d found", path.Clean(in.Path), found))
	return out, nil
}

// shallowest keeps the top of a large tree, which shows more of its shape than its first branch would.
func shallowest(files []string) []string {
	depth := func(name string) int { return strings.Count(strings.TrimSuffix(name, "/"), "/") }
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(depth(a), depth(b)) })
	return files[:min(len(files), maxListed)]
}

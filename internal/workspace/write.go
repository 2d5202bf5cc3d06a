package workspace

import (
	"context"
	"strings"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

var writeTool = worker.Tool{
	Name: "write_file", DisplayName: "Write file",
	Description: "Create a file, with any folders that it needs, or replace all of its content.",
	Hints:       schemas.Hints{ReadOnly: new(false), Idempotent: new(true), Destructive: new(true), OpenWorld: new(false)},
}

type writeIn struct {
	Path    string `json:"path" jsonschema:"the file, relative to the workspace"`
	Content string `json:"content" jsonschema:"the whole of the new content"`
}

func (in writeIn) file() string { return in.Path }

func (in writeIn) apply(before version) (changed, error) {
	// A file that is missing, or is not text, has no encoding to keep: the empty document writes plain UTF-8.
	document, _ := before.document()
	data := document.Rewrite(in.Content).Bytes()
	verb := "created"
	if before.exists {
		verb = "replaced"
	}
	return changed{
		after: version{exists: true, data: data}, basis: before.fingerprint(), summary: verb + ", " + count(len(data), "byte"),
	}, nil
}

func (w *Workspace) planWrite(_ context.Context, request *schemas.PlanRequest, in writeIn) (schemas.Plan, error) {
	if err := checkPath(in.Path); err != nil {
		return schemas.Plan{}, err
	}
	if strings.HasSuffix(in.Path, "/") {
		return schemas.Plan{}, invalid("path ends in a slash: name a file, and its folders are made with it")
	}
	return w.planChange(request, in)
}

func (w *Workspace) write(ctx context.Context, call *worker.Call, in writeIn) (string, error) {
	return w.makeChange(ctx, call, in)
}

package workspace

import "github.com/toolbus/toolbus/bus/worker"

// tools is the one list of the workspace's tools, in the order in which a model sees them. Each has a file of its own,
// with its definition, a planner that says which permissions a call needs, and a handler that runs the call.
func (w *Workspace) tools() []tool {
	return []tool{
		newTool(readTool, w.planRead, w.read),
		newTool(listTool, w.planList, w.list),
		newTool(searchTool, w.planSearch, w.search),
		newTool(writeTool, w.planWrite, w.write),
		newTool(editTool, w.planEdit, w.edit),
		newTool(commandTool, w.planCommand, w.runCommand),
		newTool(fetchTool, w.planFetch, w.fetchURL),
	}
}

// ToolNames lists the names of the workspace's tools, without opening a workspace.
func ToolNames() []string {
	var names []string
	for _, tool := range new(Workspace).tools() {
		names = append(names, tool.name)
	}
	return names
}

// tool hides the types of a tool's input and output, so that all the tools fit in one list.
type tool struct {
	name  string
	addTo func(*worker.Source)
}

func newTool[In, Out any](definition worker.Tool, planner worker.Planner[In], handler worker.Handler[In, Out]) tool {
	return tool{definition.Name, func(source *worker.Source) { worker.AddPlanned(source, definition, planner, handler) }}
}

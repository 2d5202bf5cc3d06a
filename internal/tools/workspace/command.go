package workspace

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/sandbox/procgroup"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// maxCommand is the longest argument that Linux passes to a program.
	maxCommand = 128<<10 - 1
	// stopGrace plus twice outputGrace stays well within the 2 s that a cancelled call has to answer.
	stopGrace   = 750 * time.Millisecond
	outputGrace = 100 * time.Millisecond
)

type commandIn struct {
	Command string `json:"command" jsonschema:"the shell command"`
}

type commandOut struct {
	ExitCode int    `json:"exit_code" jsonschema:"128 plus the signal's number, if a signal ended it"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	Note     string `json:"note,omitempty"`
}

var commandTool = worker.Tool{
	Name: "run_command", DisplayName: "Run command",
	Description: "Run a shell command in the workspace folder, and get its exit code and output. It has no input or terminal, " +
		"each call starts a new shell, and whatever it leaves running in the background is ended with it.",
	Hints:     schemas.Hints{ReadOnly: new(false), Idempotent: new(false), Destructive: new(true), OpenWorld: new(true)},
	Dependent: true,
}

func (w *Workspace) planCommand(_ context.Context, _ *schemas.PlanRequest, in commandIn) (schemas.Plan, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return schemas.Plan{}, invalid("command is empty")
	case strings.ContainsRune(in.Command, 0):
		return schemas.Plan{}, invalid("command holds a NUL character")
	case w.shell.plain && bashOnly.MatchString(in.Command):
		return schemas.Plan{}, invalid("command has %q, which needs bash, and there is only sh here", bashOnly.FindString(in.Command))
	case len(in.Command) > maxCommand:
		return schemas.Plan{}, invalid("command has %d bytes, and may have %d: put the text in a file with write_file", len(in.Command), maxCommand)
	}
	return schemas.Plan{
		Permissions: []schemas.Permission{{Kind: schemas.KindCommand, Target: in.Command, Level: schemas.LevelExecute}},
		Warning:     w.shell.warning(),
	}, nil
}

func (w *Workspace) runCommand(ctx context.Context, call *worker.Call, in commandIn) (commandOut, error) {
	output, err := newOutput(call.Report)
	if err != nil {
		return commandOut{}, schemas.Errorf(codeCannotRun, "%s", err)
	}
	group, err := w.shell.start(in.Command, w.allowances.Load(), output.stdout.writer, output.stderr.writer)
	output.follow()
	if err != nil {
		output.finish()
		return commandOut{}, schemas.Errorf(codeCannotRun, "%s", err)
	}
	exited := awaitExit(ctx, group)
	if exited {
		output.await(outputGrace) // for a filter, as in "> >(tee log)", that is a moment behind
	}
	group.End(stopGrace)
	stdout, stderr := output.finish()
	var note string
	if !utf8.ValidString(stdout) || !utf8.ValidString(stderr) {
		note = "The output is not UTF-8, and has U+FFFD in place of the other bytes. Pipe it through iconv, or use read_file with encoding."
	}
	if !exited {
		// The output so far helps a model to see why the command hung.
		if printed := stdout + stderr; printed != "" {
			call.AddContent(schemas.Content{Type: "text", Text: printed})
		}
		if note != "" {
			call.AddContent(schemas.Content{Type: "text", Text: note})
		}
		return commandOut{}, context.Cause(ctx)
	}

	out := commandOut{Stdout: stdout, Stderr: stderr, Note: note}
	if out.ExitCode, err = exitCode(group.Wait()); err != nil {
		return commandOut{}, err
	}
	if out.ExitCode != 0 && w.shell.noSandbox == nil && strings.Contains(strings.ToLower(stderr), "permission denied") {
		out.Note = strings.TrimSpace(note + " Commands run in a sandbox, and can write only to the workspace and to temp and cache folders. " + w.shell.frozenWarning())
	}
	call.SetSummary(fmt.Sprintf("exit code %d", out.ExitCode))
	return out, nil
}

// awaitExit reports false if the context ended first.
func awaitExit(ctx context.Context, group *procgroup.Group) bool {
	select {
	case <-group.Exited():
		return true
	case <-ctx.Done():
		return false
	}
}

func exitCode(waitErr error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](waitErr)
	if !ok {
		return 0, waitErr
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}

//go:build unix

package workspace

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

func (h *harness) run(command string) commandOut {
	h.t.Helper()
	return succeeds[commandOut](h.t, h.call("run_command", args{"command": command}))
}

func (h *harness) needSandbox() {
	if h.shell.noSandbox != nil {
		h.t.Skip(h.shell.noSandbox)
	}
}

// lifeline makes a named pipe "lifeline". The function that it returns waits until no process has that open.
func (h *harness) lifeline() (awaitEnd func()) {
	must(h.t, syscall.Mkfifo(h.path("lifeline"), 0o644))
	ended := make(chan error, 1)
	go func() {
		pipe, err := os.Open(h.path("lifeline"))
		if err == nil {
			_, err = io.ReadAll(pipe)
			pipe.Close()
		}
		ended <- err
	}()
	return func() { must(h.t, receive(h.t, ended)) }
}

func TestACommandSucceedsWhateverItsExitCode(t *testing.T) {
	h := start(t, nil)
	same(t, h.run("pwd; cat; echo oops >/dev/stderr; exit 3"), commandOut{ExitCode: 3, Stdout: h.dir + "\n", Stderr: "oops\n"})
	same(t, h.run("kill -KILL $$").ExitCode, 137)
	same(t, h.run("--version").ExitCode, 127)
	same(t, h.plan("run_command", args{"command": "a && b"}).Permissions,
		[]schemas.Permission{{Kind: schemas.KindCommand, Target: "a && b", Level: schemas.LevelExecute}})

	longest := "#" + strings.Repeat("x", maxCommand-1)
	same(t, h.run(longest), commandOut{})
	for mention, command := range map[string]string{"write_file": longest + "x", "empty": " ", "NUL": "a\x00"} {
		fails(t, h.call("run_command", args{"command": command}), schemas.CodeInvalidArguments, mention)
	}
}

func TestWithoutBashItsOwnSyntaxIsRefused(t *testing.T) {
	w := &Workspace{shell: &shell{plain: true}}
	for command, refused := range map[string]bool{
		`echo $'a'`: true, "echo &>out x": true, "[[ a || b ]]": true, "((a))": true, "echo $((1+1)) >out 2>&1": false,
	} {
		if _, err := w.planCommand(t.Context(), &schemas.PlanRequest{}, commandIn{Command: command}); (err != nil) != refused {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestCommandsGetOnlyTheVariablesThatConfigNames(t *testing.T) {
	must(t, os.Setenv("WORKSPACE_TEST_KEY", "k")) // t.Setenv is not for parallel tests
	h := start(t, nil)
	same(t, h.run("echo $WORKSPACE_TEST_KEY").Stdout, "\n")
	h.Reconfigure(config.Workspace{Env: []string{"WORKSPACE_TEST_KEY"}, PrivateNetworks: []string{"nonsense"}})
	same(t, h.run("echo $WORKSPACE_TEST_KEY").Stdout, "k\n")
}

func TestOutputStreamsAndCancelEndsTheWholeGroup(t *testing.T) {
	h := start(t, nil)
	awaitEnd := h.lifeline()
	progress := make(chan schemas.Progress, 16)
	answer(h, bus.Progress, func(report schemas.ProgressReport) schemas.Empty {
		progress <- report.Progress
		return schemas.Empty{}
	})
	call := h.plan("run_command", args{"command": "trap '' TERM; exec 3>lifeline; sleep 600 & echo started; sleep 600"})
	answers := make(chan schemas.Answer)
	go func() { answers <- call.invoke() }()

	same(t, receive(t, progress), schemas.Progress{Stream: "stdout", Chunk: "started\n", Offset: new(int64(0))})
	must(t, h.nc.Publish(h.subject(bus.CallCancel), encode(schemas.Attempt{CallKey: call.key, Attempt: 1})))
	same(t, receive(t, answers).Stopped, true)
	awaitEnd()
}

func TestBackgroundChildrenAreEndedAndHoldNothingOpen(t *testing.T) {
	h := start(t, nil)
	awaitEnd := h.lifeline()
	same(t, h.run("exec 3>lifeline; sleep 600 & echo done").Stdout, "done\n")
	awaitEnd()
}

func TestAChildThatLeftTheGroupHoldsNothingOpen(t *testing.T) {
	testenv.Program(t, "bash")
	h := start(t, nil)
	pid, err := strconv.Atoi(strings.TrimSpace(h.run("set -m; sleep 600 & echo $!").Stdout))
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestAFloodOfOutputKeepsBothEndsAndCountsTheRest(t *testing.T) {
	h := start(t, nil)
	stdout := h.run("echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo last").Stdout
	if !strings.HasPrefix(stdout, "first\nx") || !strings.HasSuffix(stdout, "xlast\n") || !strings.Contains(stdout, "[15805707 bytes left out here.") {
		t.Errorf("%d bytes: %q", len(stdout), strings.ReplaceAll(stdout, "xx", ""))
	}
}

func TestThePromptWarnsWhereThereIsNoSandbox(t *testing.T) {
	w := &Workspace{shell: &shell{noSandbox: errors.New("the kernel is old")}}
	plan, err := w.planCommand(t.Context(), &schemas.PlanRequest{}, commandIn{Command: "true"})
	must(t, err)
	if description, ok := w.Sandbox(); ok || plan.Warning != description || !strings.Contains(description, "no sandbox, because the kernel is old") {
		t.Errorf("ok %t, description %q, warning %q", ok, description, plan.Warning)
	}
}

func TestCommandsHaveATempFolderWhenTheDataFolderIsInTheUsualOne(t *testing.T) {
	h := start(t, map[string]string{"../data/local.json": "token"}, hiding("../data"))
	h.needSandbox()
	if description, ok := h.Sandbox(); !ok || !strings.Contains(description, "Landlock") {
		t.Errorf("sandbox %q, %t", description, ok)
	}
	same(t, h.run(`f=$(mktemp) && echo hi >$f && mv $f moved && cat moved`), commandOut{Stdout: "hi\n"})
	if out := h.run("cat ../data/local.json"); out.Stdout != "" || !strings.Contains(out.Note, "sandbox") {
		t.Errorf("got %+v", out)
	}
}

func TestAConfigFileInTheWorkspaceFreezesItsFolderAndEveryoneIsTold(t *testing.T) {
	h := start(t, map[string]string{"toolbus.yaml": "policy", "top": "", "src/a": ""}, hiding("toolbus.yaml"))
	h.needSandbox()
	description, ok := h.Sandbox()
	call := h.plan("run_command", args{"command": "touch new"})
	if note := succeeds[commandOut](t, call.invoke()).Note; ok || !strings.Contains(description, "toolbus.yaml") ||
		call.Warning != description || !strings.Contains(note, description) {
		t.Errorf("ok %t, description %q, warning %q, note %q", ok, description, call.Warning, note)
	}
	succeeds[string](t, h.call("write_file", args{"path": "new", "content": "by the tool\n"}))
	same(t, h.run("cat new >top && cp top src/b && rm src/a"), commandOut{})
	h.holds("src/b", "by the tool\n")
}

func TestConfigMakesAnotherFolderWritable(t *testing.T) {
	h := start(t, map[string]string{"../shared/a": "old\n"})
	h.needSandbox()
	h.shell.scratch = nil // the test's own folders are in the temp folder
	if out := h.run("echo new >../shared/a"); out.ExitCode == 0 {
		t.Errorf("got %+v", out)
	}
	h.Reconfigure(config.Workspace{Writable: []string{h.path("../shared")}})
	same(t, h.run("echo new >>../shared/a"), commandOut{})
	h.holds("../shared/a", "old\nnew\n")
}

//go:build unix

package procgroup

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if script := os.Getenv("PROCGROUP_PARENT_OF"); script != "" {
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdout = os.Stdout
		group, err := Start(cmd)
		if err != nil {
			panic(err)
		}
		_, _ = os.Stdout.WriteString("ready\n")
		_ = group.Wait()
		return
	}
	goleak.VerifyTestMain(m)
}

// pipeFrom gives cmd a pipe for its output, which reaches its end only when every holder is dead. The function that
// it returns is to be called once cmd has started: it waits for the first line, and returns a reader of the rest.
func pipeFrom(t *testing.T, cmd *exec.Cmd) func() (rest func() string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	cmd.Stdout = w
	return func() func() string {
		w.Close()
		_ = r.SetReadDeadline(time.Now().Add(time.Minute))
		output := bufio.NewReader(r)
		if line, err := output.ReadString('\n'); line != "ready\n" {
			t.Fatalf("first line %q, %v", line, err)
		}
		return func() string {
			rest, err := io.ReadAll(output)
			if err != nil {
				t.Fatalf("a process is left: %v", err)
			}
			return string(rest)
		}
	}
}

func TestEndLeavesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		script, want string
		grace        time.Duration
	}{
		"a child that tidies up":       {`trap 'echo tidy; exit' TERM; echo ready; while :; do sleep 1; done`, "tidy\n", time.Minute},
		"a grandchild ignoring TERM":   {`(trap '' TERM; echo ready; sleep 100) & wait`, "", 50 * time.Millisecond},
		"a grandchild left on its own": {`sleep 100 & echo ready`, "", 50 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("sh", "-c", tc.script)
			ready := pipeFrom(t, cmd)
			group, err := Start(cmd)
			if err != nil {
				t.Fatal(err)
			}
			rest := ready()
			group.End(tc.grace)
			group.End(tc.grace)
			if got := rest(); got != tc.want {
				t.Errorf("output %q, want %q", got, tc.want)
			}
			<-group.Exited()
		})
	}
}

func TestGroupDiesWithItsParent(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "PROCGROUP_PARENT_OF=sleep 100 & sleep 100")
	ready := pipeFrom(t, parent)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	rest := ready()
	_ = parent.Process.Kill()
	_ = parent.Wait()
	rest()
}

func TestWaitGivesTheExitStatus(t *testing.T) {
	group, err := Start(exec.Command("sh", "-c", "exit 3"))
	if err != nil {
		t.Fatal(err)
	}
	defer group.End(0)
	if exit, ok := errors.AsType[*exec.ExitError](group.Wait()); !ok || exit.ExitCode() != 3 {
		t.Errorf("Wait: %v", group.Wait())
	}
}

func TestEnvIsMinimal(t *testing.T) {
	t.Setenv("TOOLBUS_URL", "secret")
	t.Setenv("API_KEY", "secret")
	t.Setenv("WANTED", "yes")
	env := Env("WANTED", "TOOLBUS_URL", "UNSET")
	for entry, want := range map[string]bool{
		"PATH=" + os.Getenv("PATH"): true, "WANTED=yes": true, "TOOLBUS_URL=secret": false, "API_KEY=secret": false, "UNSET=": false,
	} {
		if slices.Contains(env, entry) != want {
			t.Errorf("has %s: want %t", entry, want)
		}
	}
}

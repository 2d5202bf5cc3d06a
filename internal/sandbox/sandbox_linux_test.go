package sandbox

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/toolbus/toolbus/internal/sandbox/hidden"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

const layout = `mkdir -p ws/src ws/conf ws/state/data yard data extra
for f in ws/top ws/src/a ws/conf/other ws/state/data/token yard/note yard/real.yaml data/token; do echo text >$f; done
ln -s ../../yard/real.yaml ws/conf/toolbus.yaml; ln -s ../../data ws/src/peek; ln -s ../yard ws/door; ln -s yard swapped
ln data/token ws/hard`

func TestWhatACommandMayDo(t *testing.T) {
	if _, err := Probe(); err != nil {
		t.Skip(err)
	}
	bystander := exec.Command("sleep", "600") // stands for the daemon
	if err := bystander.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = bystander.Process.Kill()
		_ = bystander.Wait()
	})
	pid := strconv.Itoa(bystander.Process.Pid)
	abi, _ := ll.LandlockGetABIVersion()

	for script, allowed := range map[string]bool{
		"cat yard/note && ls / . yard":                        true,
		"echo x >ws/top && echo x >ws/conf/other":             true,
		"mkdir ws/src/d && echo x >ws/src/d/f && rm ws/src/a": true,
		"ln ws/src/a extra/a":                                 abi >= abiRefer,
		"echo x >/dev/null && head -c 1 /dev/urandom":         true,
		"cat /proc/self/environ":                              true,
		"echo x >yard/note":                                   false,
		"echo x >ws/door/new":                                 false,
		"echo x >swapped/new":                                 false,
		"head -c 0 /dev/ptmx":                                 false,
		"touch ws/new":                                        false,
		"cat data/token":                                      false,
		"cat ws/state/data/token":                             false,
		"cat ws/src/peek/token":                               false,
		"cat ws/hard":                                         false,
		"cat ws/conf/toolbus.yaml":                            false,
		"ln data/token ws/src/token":                          false,
		"echo x >>ws/conf/toolbus.yaml":                       false,
		"ln -sf other ws/conf/toolbus.yaml":                   false,
		"mv ws/conf ws/src/conf":                              false,
		"mv ws/state/data ws/src/data":                        false,
		"rm ws/state/data/token":                              false,
		"echo x >ws/state/later.yaml":                         false,
		"cat /proc/" + pid + "/environ":                       false,
		"cat /proc/" + pid + "/cwd/sandbox.go":                false,
		"kill -0 " + pid:                                      abi < abiScopes,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			// Unconfined first, so that a refusal is known to be the sandbox's.
			if output, err := inNewLayout(t, script).CombinedOutput(); err != nil {
				t.Fatalf("it fails even with no sandbox: %v: %s", err, output)
			}
			cmd := inNewLayout(t, script)
			in := func(names ...string) (paths []string) {
				for _, name := range names {
					paths = append(paths, filepath.Join(cmd.Dir, name))
				}
				return paths
			}
			release, err := Confine(cmd, Rules{
				Writable: in("ws", "extra", "swapped", "missing"),
				Hidden:   hidden.Look(in("data", "ws/state/data", "ws/conf/toolbus.yaml", "ws/state/later.yaml")),
			})
			if err != nil {
				t.Fatal(err)
			}
			defer release()
			if output, err := cmd.CombinedOutput(); (err == nil) != allowed {
				t.Errorf("allowed: want %t, got %v: %.200s", allowed, err, output)
			}
		})
	}
}

func inNewLayout(t *testing.T, script string) *exec.Cmd {
	dir, _ := hidden.Follow(t.TempDir())
	prepare, cmd := exec.Command("sh", "-ec", layout), exec.Command("sh", "-c", script)
	prepare.Dir, cmd.Dir, cmd.Env = dir, dir, []string{"PATH=" + os.Getenv("PATH")}
	if output, err := prepare.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return cmd
}

func TestAnEmptyHomeGetsTheCachesThatTheProjectNeeds(t *testing.T) {
	home, _ := hidden.Follow(t.TempDir())
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CACHE_HOME", "GOPATH", "GOCACHE", "GOMODCACHE", "CARGO_HOME"} {
		t.Setenv(name, "")
	}
	workspace := t.TempDir()
	if err := os.WriteFile(filepath.Join(workspace, "go.mod"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	scratch := Scratch(workspace)
	for name, made := range map[string]bool{".cache": true, "go/pkg": true, ".npm": false} {
		path := filepath.Join(home, name)
		if _, err := os.Stat(path); (err == nil) != made || !slices.Contains(scratch, path) {
			t.Errorf("%s: %v, in %q", name, err, scratch)
		}
	}
}

func TestOnlySocketsInWritableFoldersCanBeReached(t *testing.T) {
	if abi, err := ll.LandlockGetABIVersion(); abi < abiUnixSockets {
		t.Skipf("Landlock v%d, %v", abi, err)
	}
	python := testenv.Program(t, "python3")
	dir, _ := hidden.Follow(t.TempDir())
	t.Chdir(dir) // a socket's whole path may be too long
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, writable := range [][]string{{dir}, nil} {
		cmd := exec.Command(python, "-c", "import socket; socket.socket(socket.AF_UNIX).connect('socket')")
		release, err := Confine(cmd, Rules{Writable: writable, Hidden: hidden.Look(nil)})
		if err != nil {
			t.Fatal(err)
		}
		output, err := cmd.CombinedOutput()
		if release(); (err == nil) != (writable != nil) {
			t.Errorf("writable %q: %v: %s", writable, err, output)
		}
	}
}

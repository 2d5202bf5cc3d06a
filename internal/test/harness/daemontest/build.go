// Package daemontest runs the real toolbus binary, and real NATS servers, for end-to-end tests. A package that uses it
// needs a TestMain that calls Main.
package daemontest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

// builds holds what this test process has built, since linking takes seconds.
var builds struct {
	sync.Mutex
	dir     string
	results map[string]func() (string, error)
}

// Main runs a package's tests, and then removes the programs that they built.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "toolbus-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	builds.dir, builds.results = dir, map[string]func() (string, error){}
	m.Run()
}

// Binary is the path of toolbus: TOOLBUS_TEST_BINARY if that is set, and else one built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TOOLBUS_TEST_BINARY"); path != "" {
		// The test cache records this call, so a cached pass is not reused for another binary.
		if _, err := os.Stat(path); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return Build(t, "./cmd/toolbus")
}

// Build compiles a main package, such as "./examples/refund/worker", once per test process. It has the race detector
// if the test does.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	if info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return build(t, pkg, "-race")
	}
	return build(t, pkg)
}

func build(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	if builds.dir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { daemontest.Main(m) }")
	}
	root := testenv.Root(t)
	builds.Lock()
	result, started := builds.results[pkg]
	if !started {
		path := filepath.Join(builds.dir, fmt.Sprint(len(builds.results)), filepath.Base(strings.TrimSuffix(pkg, "/v2")))
		if runtime.GOOS == "windows" {
			path += ".exe"
		}
		result = sync.OnceValues(func() (string, error) { return path, compile(root, pkg, path, flags) })
		builds.results[pkg] = result
	}
	builds.Unlock()
	path, err := result()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func compile(root, pkg, path string, flags []string) error {
	dependOnSources(root)
	// Leaving out debug information halves the time to link.
	command := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}, flags, []string{pkg})...)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// dependOnSources reads every folder, so that the test cache depends on the whole checkout. Otherwise a cached pass
// would be reused after a change to code that only the binary links.
func dependOnSources(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return filepath.SkipDir
		}
		return nil
	})
}

package chaos

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

var mutants = flag.Bool("mutants", false, "check the checker on builds that lack a safeguard")

// A mutation takes a safeguard out of one file, for one build.
type mutation struct{ file, text, replacement string }

var (
	noFence  = mutation{"executor/internal/journal/append.go", "jetstream.ExpectedLastSubjSeqHeader:", `"Unchecked":`}
	noDedupe = mutation{
		"bus/worker/ledger.go",
		"if e := l.open[key]; e != nil {\n\t\tif e.answer == nil &&",
		"if e := l.open[key]; e != nil && false {\n\t\tif e.answer == nil &&",
	}
)

func (m mutation) source(t *testing.T) string {
	t.Helper()
	source := string(must(os.ReadFile(testenv.Root(t, m.file))))
	if count := strings.Count(source, m.text); count != 1 {
		t.Fatalf("%s has %q %d times, not once: point the mutation at where the safeguard now is", m.file, m.text, count)
	}
	return strings.Replace(source, m.text, m.replacement, 1)
}

func (m mutation) build(t *testing.T, pkg string) string {
	t.Helper()
	source := m.source(t)
	if !*mutants {
		t.Skip("the mutation still applies; make chaos-mutants runs it")
	}
	dir := t.TempDir()
	mutated, overlay, program := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, filepath.Base(pkg))
	must(0, os.WriteFile(mutated, []byte(source), 0o600))
	must(0, os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {testenv.Root(t, m.file): mutated}})), 0o600))
	command := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", program, pkg)
	command.Dir = testenv.Root(t)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, output)
	}
	return program
}

func TestTheCheckerNoticesAMissingFence(t *testing.T) {
	t.Setenv("TOOLBUS_TEST_BINARY", noFence.build(t, "./cmd/toolbus"))
	wantRunTwice(t, daemontest.Build(t, playerPackage))
}

func TestTheCheckerNoticesAWorkerWithoutDedupe(t *testing.T) {
	wantRunTwice(t, noDedupe.build(t, playerPackage))
}

func wantRunTwice(t *testing.T, player string) {
	t.Helper()
	v := endure(t, daemonKills, player, 15*time.Second)
	for what, cases := range v.breaches {
		t.Logf("%s, %d times, such as %.200s", what, len(cases), cases[0])
	}
	if len(v.breaches[ranTwice]) == 0 {
		t.Error("the checker found no call that ran twice")
	}
}

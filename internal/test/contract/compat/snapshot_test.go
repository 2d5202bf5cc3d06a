// Package compat holds toolbus to what it has promised. Each snapshot in testdata lists facts, one a line, that must
// stay true: `make generate` adds new ones, and nothing takes one away.
package compat

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
)

var update = flag.Bool("update", false, "add new facts to the snapshots")

func TestMain(m *testing.M) { daemontest.Main(m) }

var (
	errBroken     = errors.New("this breaks what was promised")
	errUnpromised = errors.New(`these are new: if they are to be kept for good, run "make generate"`)
)

// facts are the lines of a snapshot.
type facts []string

func (f *facts) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f facts) without(others facts) facts {
	return slices.DeleteFunc(slices.Clone(f), func(fact string) bool { return slices.Contains(others, fact) })
}

func (f facts) String() string { return strings.Join(f, "\n") + "\n" }

func compare(path string, current facts, update bool) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	promised := facts(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }))
	current = slices.Compact(slices.Sorted(slices.Values(current)))
	gone, added := promised.without(current), current.without(promised)
	switch {
	case len(gone) > 0:
		return fmt.Errorf("%s: %w. No longer true:\n%s\nNew:\n%s", path, errBroken, gone, added)
	case len(added) == 0:
		return nil
	case update:
		return os.WriteFile(path, []byte(current.String()), 0o644)
	default:
		return fmt.Errorf("%s: %w:\n%s", path, errUnpromised, added)
	}
}

func hold(t *testing.T, name string, current facts) {
	t.Helper()
	if len(current) == 0 {
		t.Fatal("nothing was found")
	}
	check(t, compare(filepath.Join("testdata", name+".txt"), current, *update))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// change is a way to alter a sample, and how comparing must then end.
type change struct {
	old, new string
	want     error
}

// tryChanges shows that a snapshot of the sample tells additions from breaks, and that updating forgives no break.
func tryChanges(t *testing.T, sample string, describe func(string) facts, changes []change) {
	for _, c := range changes {
		path := filepath.Join(t.TempDir(), "snapshot.txt")
		check(t, compare(path, describe(sample), true))
		if !strings.Contains(sample, c.old) {
			t.Fatalf("the sample has no %q", c.old)
		}
		changed := describe(strings.Replace(sample, c.old, c.new, 1))
		if err := compare(path, changed, false); !errors.Is(err, c.want) {
			t.Errorf("%q to %q: got %v, want %v", c.old, c.new, err, c.want)
		}
		for _, update := range []bool{true, false} {
			if err := compare(path, changed, update); (err != nil) != errors.Is(c.want, errBroken) {
				t.Errorf("%q to %q, after updating: %v", c.old, c.new, err)
			}
		}
	}
}

//go:build unix

package workspace

import (
	"errors"
	"os"
	"testing"
)

// BenchmarkShell shows what the sandbox adds to each command.
func BenchmarkShell(b *testing.B) {
	for _, name := range []string{"sandbox", "bare"} {
		b.Run(name, func(b *testing.B) {
			shell, err := newShell(b.TempDir(), []string{b.TempDir()})
			if err != nil {
				b.Fatal(err)
			}
			defer shell.close()
			if name == "bare" {
				shell.noSandbox = errors.ErrUnsupported
			}
			for b.Loop() {
				group, err := shell.start("true", &allowances{}, os.Stdout, os.Stderr)
				if err != nil {
					b.Fatal(err)
				}
				if err := group.Wait(); err != nil {
					b.Error(err)
				}
				group.End(0)
			}
		})
	}
}

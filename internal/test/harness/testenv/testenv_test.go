package testenv

import (
	"runtime"
	"testing"
)

// verdict records how a test was ended.
type verdict struct {
	testing.TB
	ended chan string
}

func (v verdict) Skipf(string, ...any) {
	v.ended <- "skipped"
	runtime.Goexit()
}

func (v verdict) Fatalf(string, ...any) {
	v.ended <- "failed"
	runtime.Goexit()
}

func TestWhatIsMissingSkipsButFailsUnderCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skipped", "false": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		for _, need := range []func(testing.TB, ...string) string{Data, Program} {
			v := verdict{t, make(chan string)}
			go func() { v.ended <- "found " + need(v, "no-such-thing") }()
			if got := <-v.ended; got != want {
				t.Errorf("with CI=%s: %s", ci, got)
			}
		}
	}
}

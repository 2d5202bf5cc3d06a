package worker_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
)

// withDaemon has the daemon gone before goleak looks.
type withDaemon struct{ *testing.M }

func (m withDaemon) Run() int {
	defer daemontest.ForExamples()()
	return m.M.Run()
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(withDaemon{m}) }

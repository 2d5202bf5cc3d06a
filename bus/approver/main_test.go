package approver_test

import (
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
)

func TestMain(m *testing.M) {
	defer daemontest.ForExamples()()
	m.Run()
}

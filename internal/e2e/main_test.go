// Package e2e tests the real binary from outside, a file per topic.
package e2e

import (
	"testing"

	"github.com/toolbus/toolbus/internal/daemontest"
)

func TestMain(m *testing.M) { daemontest.Main(m) }

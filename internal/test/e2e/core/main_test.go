// Package core tests the real binary from outside, a file per topic.
package core

import (
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
)

func TestMain(m *testing.M) { daemontest.Main(m) }
